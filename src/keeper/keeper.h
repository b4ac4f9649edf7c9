/* The keeper is a process beside each one that runs jobs. It holds a copy of their records and
 * locks (record/keeper_link.h), and undoes a record when its owner dies or leaves it behind. While
 * the owner lives but may be suspended, the keeper enforces deadlines and frees the cards of
 * sandboxes that have ended. */
#pragma once

/* The keeper's whole life. Gives its exit code. */
int jx_keeper_main(void);
