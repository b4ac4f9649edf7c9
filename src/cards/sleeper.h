/* How a process passes the time while its jobs wait for one vendor's cards. A watcher follows every
 * change. Any other process sleeps until its bell is rung or the waiter before it goes. */
#pragma once

#include "cards/waiters.h"

typedef struct JxSleeper JxSleeper;

/* `wake` is called whenever the queue should be looked at. */
JxSleeper *jx_sleeper_new(JxCallback wake, void *data);
void jx_sleeper_free(JxSleeper *sleeper);

/* Each of these takes the place of the one before. */

/* No job waits. */
void jx_sleeper_stop(JxSleeper *sleeper);
/* Wakes at least every JX_LOCK_WATCH_MS. If it `watches`, it also wakes at each change, and says
 * whether that has only begun now. */
bool jx_sleeper_stay_up(JxSleeper *sleeper, bool watches);
/* False if it cannot sleep. `own` is our earliest entry; it and `waiters` outlive the sleep. */
bool jx_sleeper_sleep(JxSleeper *sleeper, JxWaiters *waiters, const JxWaiterRole *role,
                      const JxLock *own);
