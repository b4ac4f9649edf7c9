/* One process's copy of a vendor's waiters. An entry is read once when it appears. Only those near
 * the front are looked at again, so a long queue costs little. */
#pragma once

#include "cards/holder.h"

/* The rule sees so many waiters of each pool. */
#define JX_WAITERS_SEEN 64

typedef struct JxWaiters JxWaiters;

/* A few of the earliest processes are watchers: they follow every change, and wake the waiters
 * whose turn has come. The others sleep. */
typedef struct {
    bool is_watcher;
    /* These last until the next call. */
    GPtrArray *watchers;         /* of JxHolder */
    const JxHolder *predecessor; /* if it goes, we may have become a watcher; or NULL */
    unsigned place;              /* how many waiters came before us */
} JxWaiterRole;

/* `queue` outlives the result. */
JxWaiters *jx_waiters_new(JxLockQueue *queue);
void jx_waiters_free(JxWaiters *waiters); /* accepts NULL */

/* Takes in the entries that have come or gone. What the functions below give lasts until then. */
bool jx_waiters_update(JxWaiters *waiters, GError **error);
bool jx_waiters_has(const JxWaiters *waiters, const char *entry);
/* All that have no cards yet, in the order in which they are served. Free the array alone. */
GPtrArray *jx_waiters_sorted(const JxWaiters *waiters, const GPtrArray *holders);
/* The same for jx_queue_deal(): the first of them that are alive and not suspended. */
GPtrArray *jx_waiters_front(JxWaiters *waiters, const GPtrArray *holders);
/* The role of the process whose earliest entry is `own`. Wakes a watcher that sleeps. */
JxWaiterRole jx_waiters_role(JxWaiters *waiters, const char *own, gint64 view);
/* Whether the process of this entry is there and awake. */
bool jx_waiters_is_awake(JxWaiters *waiters, const char *entry);
