/* Who held which cards. Each user appends a line to a file of their own when a lease begins, and
 * another when it ends. Every user can read these files, so they name no command.
 *
 * A job never fails or waits because its history cannot be written. */
#pragma once

#include "lockqueue/lock_queue.h"

#define JX_LEASE_HISTORY_DAYS 90

/* `holder` is the lease's entry among the holders, or NULL. `devices` are such as "habana:3".
 * `description` is from jx_job_description(). */
void jx_lease_history_begin(const JxLock *holder, const char *const *devices,
                            const json_t *description);
/* Call this just before jx_lock_release() on a lease's descriptor. Accepts -1. */
void jx_lease_history_end(int lease);
/* Frees the lock. That is the lease's end, unless it has ended before or another process has a copy
 * of its descriptor. Accepts NULL. */
void jx_lease_history_free_lock(JxLock *holder);

typedef struct {
    char *entry; /* the id of its entry among the holders */
    uid_t user;
    char *title, *pipeline; /* safe to print; the second may be NULL */
    char **devices;         /* safe to print */
    gint64 began_us;
    gint64 ended_us; /* 0 if it goes on, or if nobody was left to write its end */
} JxPastLease;

/* Every user's leases (of JxPastLease) but those that ended before `since_us`, oldest first. */
GPtrArray *jx_lease_history_read(gint64 since_us);
