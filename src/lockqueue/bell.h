/* A bell lets any user's process wake one process that sleeps in a lock queue, and tells when that
 * process has gone. It is a named pipe in the runtime folder, so sleeping needs no inotify instance
 * and no timer. Its owner puts its name in a record; `user` is the owner of that entry. */
#pragma once

#include "base/loop.h"

#include <sys/types.h>

typedef struct JxBell JxBell;

/* `rung` gets the sum of the points of the rings since its last call, and may free the bell. NULL
 * where the folder cannot hold a pipe. */
JxBell *jx_bell_new(void (*rung)(unsigned points, void *data), void *data);
void jx_bell_free(JxBell *bell); /* accepts NULL */
const char *jx_bell_name(const JxBell *bell);
/* Whether its file has been removed, so that nobody can ring it. Accepts NULL. */
bool jx_bell_is_lost(const JxBell *bell);

/* These take any text as `name`, or NULL. */

/* A ring with a point is counted. One without only wakes. */
void jx_bell_ring(const char *name, uid_t user, bool with_point);
/* Whether a ring has been unanswered for this long. */
bool jx_bell_is_ignored(const char *name, uid_t user, gint64 for_us);
/* A descriptor for jx_when_broken(), which breaks when the bell goes; -1 if it has gone. */
int jx_bell_follow(const char *name, uid_t user);
/* Removes this file of the runtime folder if it is a dead process's bell. */
void jx_bell_tidy(const char *file);
