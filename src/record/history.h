/* The summaries of this user's commands in the state folder. All of this blocks.
 *
 *     live/ID         a command's summaries while it lasts; its owner holds a lock on the file
 *     live/ID.git     git's answer about the commit
 *     history         the last summary of each command that has ended
 *     history.lock    whoever changes the history holds a lock on it
 *     jobs/ID/jobs    the summaries of the jobs within a batch or a workflow
 *     jobs/ID/log     a submitted command's output
 *     jobs/ID/DIGEST  the output of one job within a submitted command
 */
#pragma once

#include "record/summary.h"

/* What has been read so far. Each call reads only what is new, and updates a summary in place. */
typedef struct {
    JxSummaries *summaries;
    GHashTable *positions; /* by path */
} JxHistory;

JxHistory *jx_history_new(void);
void jx_history_free(JxHistory *history);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxHistory, jx_history_free)

/* A live command whose owner has died is failed, and moved to the history file. Read the live ones
 * first, or one that ends meanwhile is missed. */
bool jx_history_read_live(JxHistory *history, GError **error);
bool jx_history_read_ended(JxHistory *history, GError **error);
/* The jobs within a command. Those that its end has cut short are failed. */
void jx_history_read_jobs(JxHistory *history, const JxSummary *command);
/* The present summary of "ID" or "ID/JOB"; or JX_ERROR_NOT_FOUND. */
const JxSummary *jx_history_find(JxHistory *history, const char *id, GError **error);
/* The same for each of `ids`, which ends with NULL and must not be empty. */
bool jx_history_find_all(JxHistory *history, char *const *ids, GError **error);
/* The summary once the job has ended. */
const JxSummary *jx_history_await(JxHistory *history, const char *id, GError **error);

/* The file with the output of "ID" or "ID/JOB". */
char *jx_log_path(const char *id);
char *jx_commit_path(const char *id);
/* Appends whole lines, or nothing. */
bool jx_append_lines(int fd, const char *lines, GError **error);
/* Takes the lock on the history file. -1 with errno set if it fails. */
int jx_lock_history(bool waits);
/* Moves a command with this last line from its live file to the history file. If that would mean a
 * wait, it is left to the next reader. */
void jx_move_to_history(const char *line);
/* Removes the live files of a command. */
void jx_remove_live_files(const char *id);
