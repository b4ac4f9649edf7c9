/* Where the machine's jobexec processes meet, with no daemon. A lock queue is a named list that any
 * user's process can join. An entry is a small file in the runtime folder, and counts for as long
 * as its descriptor (or a copy of it in any process) is open, so it ends with a killed process.
 *
 * The order is safe for mutual exclusion: once jx_lock_queue_join() has returned, no other entry
 * can come to stand before the new one. So only one process at a time finds itself first.
 *
 * A record is whatever another user's process wrote: check its types, and pass its text through
 * jx_printable(). Everybody can read it, so it holds no secret. */
#pragma once

#include "base/json.h"
#include "base/loop.h"
#include "lockqueue/runtime_folder.h"

#include <sys/types.h>

#define JX_LOCK_RECORD_LIMIT 4096 /* bytes of JSON */
#define JX_LOCK_WATCH_MS 1000

typedef struct JxLockQueue JxLockQueue;
typedef struct JxLock JxLock; /* keeps an entry of our own alive */

typedef struct {
    char *id;          /* unique; entries are in the order of strcmp() on it */
    uid_t user;        /* the file's owner, which cannot be forged */
    gint64 since_us;   /* when it joined, as g_get_real_time() */
    gint64 touched_us; /* the same, or that of the last jx_lock_touch() */
    json_t *record;
} JxLockEntry;

/* `name` is letters, digits and '-', 100 at most: give a digest of anything a user wrote. */
JxLockQueue *jx_lock_queue_open(const char *name, GError **error);
/* Our entries in it stay valid. Accepts NULL. */
void jx_lock_queue_close(JxLockQueue *queue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxLockQueue, jx_lock_queue_close)

/* Joins at the end. */
JxLock *jx_lock_queue_join(JxLockQueue *queue, const json_t *record, GError **error);
/* A new entry in the place of `old`, which is still to be freed, and whose file may be lost. */
JxLock *jx_lock_queue_rewrite(JxLockQueue *queue, const JxLock *old, const json_t *record,
                              GError **error);
/* Whether nobody has called jx_lock_release() on it. */
bool jx_lock_is_held(const JxLock *lock);
/* Whether its file is gone: it was released, or something has cleaned the folder. */
bool jx_lock_is_lost(const JxLock *lock);
const char *jx_lock_id(const JxLock *lock);
int jx_lock_descriptor(const JxLock *lock);
/* Shows that our process is not suspended, which the lock alone cannot. This wakes no watch. */
void jx_lock_touch(const JxLock *lock);
/* Gives it a time in the far future: our process will sleep, and touch it no more until it wakes.
 */
void jx_lock_touch_ahead(const JxLock *lock);
/* Closes our descriptor: the entry goes, unless a copy still holds it. Accepts NULL. */
void jx_lock_free(JxLock *lock);
/* Ends the entry behind any copy of its descriptor, at once and in every process, and wakes the
 * waiters. The descriptor stays open. Accepts -1, and an entry that has ended. */
void jx_lock_release(int fd);

/* The live entries (of JxLockEntry, freed with the array) in order of arrival, ours included.
 * NULL when they cannot all be read, which must never be taken for an empty queue. */
GPtrArray *jx_lock_queue_list(JxLockQueue *queue, GError **error);
/* The same, one at a time until `visit` returns false, which saves reading the rest. */
bool jx_lock_queue_walk(JxLockQueue *queue, bool (*visit)(const JxLockEntry *entry, void *data),
                        void *data, GError **error);

/* The ids of its entries in order, dead ones included. No entry is opened. */
GPtrArray *jx_lock_queue_ids(JxLockQueue *queue, GError **error);
/* Fills in the entry that has this `id`. Its record is a new reference, or NULL if it has ended. */
bool jx_lock_queue_read(JxLockQueue *queue, JxLockEntry *entry, GError **error);

/* Calls `changed` from the loop within milliseconds of a join, a leave or a death in any queue
 * whose name starts with `prefix`, and at least every JX_LOCK_WATCH_MS. Start the watch before the
 * listing that you act on. A user has few inotify instances: keep one watch a process, and only
 * while waiting. `changed` may free the watch. */
typedef struct JxLockWatch JxLockWatch;
JxLockWatch *jx_lock_watch_new(const char *prefix, JxCallback changed, void *data);
void jx_lock_watch_free(JxLockWatch *watch); /* accepts NULL */
