/* Where the machine's jobexec processes meet, with no daemon. A roster is a named list that any
 * user's process can join. An entry is a small file in the runtime folder, and counts for as long
 * as its descriptor (or a forked copy of it) is open, so it ends with a killed process.
 *
 * The order is safe for mutual exclusion: once jx_roster_join() has returned, no other entry can
 * come to stand before the new one. Whoever finds nobody before them has the turn.
 *
 * A record is whatever another user's process wrote: check its types, and pass its text through
 * jx_printable(). Everybody can read it, so it holds no secret. */
#pragma once

#include "base/json.h"
#include "base/loop.h"

#include <sys/types.h>

#define JX_ROSTER_RECORD_LIMIT 4096 /* bytes of JSON */
#define JX_ROSTER_LOOK_MS 1000

typedef struct JxRoster JxRoster;
typedef struct JxSeat JxSeat; /* an entry of our own */

typedef struct {
    char *id;          /* unique; entries are in the order of strcmp() on it */
    uid_t user;        /* the file's owner, which cannot be forged */
    gint64 since_us;   /* when it joined, as g_get_real_time() */
    gint64 touched_us; /* the same, or that of the last jx_seat_touch() */
    json_t *record;
} JxRosterEntry;

/* JOBEXEC_RUNTIME_DIR, or a place that every user of this machine can write to. */
const char *jx_runtime_folder(void);

/* `name` is letters, digits and '-', 100 at most: give a digest of anything a user wrote. */
JxRoster *jx_roster_open(const char *name, GError **error);
/* Its seats stay valid. Accepts NULL. */
void jx_roster_close(JxRoster *roster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxRoster, jx_roster_close)

/* Joins at the end. The record cannot be changed afterwards. */
JxSeat *jx_roster_join(JxRoster *roster, const json_t *record, GError **error);
const char *jx_seat_id(const JxSeat *seat);
int jx_seat_descriptor(const JxSeat *seat);
/* A sign of life, which a lock is not: a suspended process keeps its locks. It wakes nobody. */
void jx_seat_touch(const JxSeat *seat);
/* Closes our descriptor: the entry goes, unless a forked copy still holds it. Accepts NULL. */
void jx_seat_leave(JxSeat *seat);
/* Ends the entry behind any copy of its descriptor, at once and in every process, and wakes the
 * waiters. The descriptor stays open. Accepts -1, and an entry that has ended. */
void jx_lock_release(int fd);

/* The live entries (of JxRosterEntry, freed with the array) in order of arrival, ours included.
 * NULL when they cannot all be read, which must never be taken for an empty roster. */
GPtrArray *jx_roster_list(JxRoster *roster, GError **error);
/* The same, one at a time until `visit` returns false, which saves reading the rest. */
bool jx_roster_walk(JxRoster *roster, bool (*visit)(const JxRosterEntry *entry, void *data),
                    void *data, GError **error);

/* Calls `changed` from the loop within milliseconds of a join, a leave or a death in any roster
 * whose name starts with `prefix`, and at least every JX_ROSTER_LOOK_MS. Start it before the
 * listing that you act on. A user has few inotify instances: keep one watch a process, and only
 * while waiting. `changed` may free the watch. */
typedef struct JxRosterWatch JxRosterWatch;
JxRosterWatch *jx_roster_watch(const char *prefix, JxCallback changed, void *data);
void jx_roster_watch_free(JxRosterWatch *watch); /* accepts NULL */
