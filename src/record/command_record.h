/* The record of a command (run, lease, batch, workflow, or a pipeline job), as its owner writes it:
 * the state and the result that `jobexec jobs` shows, for the command and for each job within it.
 * What must be undone is in the jobs' own records (record/record.h).
 *
 * The state folder's thread does the writing, and a failure stops no job. A submitted command has
 * no caller to keep waiting, so it writes at once.
 *
 * Every function accepts a NULL record. `job` is the id of a job within the command, or NULL for
 * the command itself. Texts are masked already. */
#pragma once

#include "record/cancel_socket.h"
#include "record/record.h"

typedef struct JxCommandRecord JxCommandRecord;

typedef struct {
    const char *id; /* JX_ID_LENGTH hexadecimal digits */
    const char *command, *name;
    JxCancel cancel; /* the user has asked for it; NULL if the command cannot be cancelled */
    void *data;
    /* For a submitted command, else NULL. It comes once no later command can overtake this one in a
     * queue, with `data`. If it has not come by the end, the command was refused. */
    void (*accepted)(void *data);
} JxCommandStart;

/* The command starts as queued. Only a submitted one can fail here. */
JxCommandRecord *jx_command_record_new(JxRecords *records, const JxCommandStart *start,
                                       GError **error);
/* After jx_command_record_end() for the command, and before its JxRecords are freed. The result is
 * shown only now, so that the log is whole by then. */
void jx_command_record_close(JxCommandRecord *record);

/* For a process that exits in the middle of a cancel: ends the command, and waits for the write. */
void jx_command_record_give_up(JxCommandRecord *record, JxJobState state, int exit_code);

/* Notes the commit of the current folder, and whether tracked files differ from it. Once. */
void jx_command_record_note_commit(JxCommandRecord *record);
/* The command has started all that it can for now. It is accepted as soon as each of those jobs
 * waits, has cards, runs or has ended. */
void jx_command_record_accept(JxCommandRecord *record);
/* Whether `jobexec submit` still waits for that. */
bool jx_command_record_is_awaited(const JxCommandRecord *record);

/* A job within the command has not started yet, since it waits for `awaited`. */
void jx_command_record_queue(JxCommandRecord *record, const char *job, const char *name,
                             const char *awaited);
/* Comes before any call below about a job within the command. */
void jx_command_record_begin(JxCommandRecord *record, const char *job, const char *name);
/* A notice that starts with "waiting for " or "pulling " is shown until that is over. */
void jx_command_record_notice(JxCommandRecord *record, const char *job, const char *text);
void jx_command_record_rename(JxCommandRecord *record, const char *name);
void jx_command_record_devices(JxCommandRecord *record, const char *job, const char *const *names);
void jx_command_record_image(JxCommandRecord *record, const char *job, const char *id);
/* The code that a job starts on, as jx_worktree_code_stamp() gives it; or NULL. If the command's
 * commit has not been noted yet, it is noted now, from `stamp` if there is one. */
void jx_command_record_code(JxCommandRecord *record, const char *job, const char *stamp);
void jx_command_record_running(JxCommandRecord *record, const char *job);
/* Kept for a job within a submitted command. The command's own log is its stdout and stderr. */
void jx_command_record_output(JxCommandRecord *record, const char *job, const char *bytes,
                              size_t length);
/* `exit_code` is negative for none, and `reason` may be NULL. */
void jx_command_record_end(JxCommandRecord *record, const char *job, JxJobState state,
                           int exit_code, const char *reason);

/* While any process has a copy of this descriptor, the command is not taken for dead. -1 if the
 * state folder has not taken the record. */
int jx_command_record_lock(const JxCommandRecord *record);
/* Carries on the running `start->command` that has `device`, whose owner has died and whose lock is
 * still held by a keeper. It keeps its id, its name and its times. NULL if there is none. */
JxCommandRecord *jx_command_record_resume(JxRecords *records, const JxCommandStart *start,
                                          const char *device);

/* A reservation outlasts its command. This gives the summary, and sets *lock to the descriptor
 * that keeps it live, for the keeper to adopt. Nothing more is written here. NULL if the state
 * folder has not taken the record. */
char *jx_command_record_hand_over(JxCommandRecord *record, int *lock);
/* Copies `lock`. NULL if `summary` is NULL or makes no sense. */
JxCommandRecord *jx_command_record_adopt(JxRecords *records, const char *summary, int lock,
                                         JxCancel cancel, void *data);
