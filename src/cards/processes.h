/* Processes that have a card open, as far as /proc shows them to this user. */
#pragma once

#include "cards/holder.h"

/* Gives copies of the `known` processes (or NULL) that still have their card open, and one process
 * for each of the `searched` cards that is open. A search reads every descriptor of every process.
 * This can block. */
GPtrArray *jx_card_processes_find(const JxCards *cards, const GPtrArray *known, JxCardSet searched);
