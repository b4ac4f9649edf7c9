/* A run of a graph, from its first job to its exit code: its stages, cancels and reports. */
#pragma once

#include "plan/task.h"
#include "sandbox/observer.h"

/* Opens and locks the --out folder. What the settings point to outlives the runner. `done` gets the
 * exit code, once all is written. */
JxRunner *jx_runner_start(const JxRunSettings *settings, void (*done)(int exit_code, void *data),
                          void *data, GError **error);
void jx_runner_free(JxRunner *runner);

void jx_runner_begin(JxRunner *runner);
/* In place of jx_runner_begin(): skips every job for this reason. The exit code is 0. */
void jx_runner_skip(JxRunner *runner, const char *reason);
void jx_runner_closed(JxRunner *runner);
/* How long jobs may go on after a cancel, as on GitHub. */
enum {
    JX_CANCEL_LIMIT_MS = 5 * 60 * 1000
};
/* Jobs whose condition still holds run on, for five minutes at most; a second signal ends them
 * too. The exit code is 128+signal, or 1 for a cancel that has no signal (0). */
void jx_runner_cancel(JxRunner *runner, int signal, const char *reason);
/* Cancels one job or group that is under way, as a concurrency group does. */
void jx_runner_cancel_node(JxRunner *runner, JxNode *node, const char *reason);
/* For `jobexec cancel`: a job, leg or group by its id. A job that has not started never will,
 * whatever its condition. */
void jx_runner_cancel_job(JxRunner *runner, const char *id);
/* See jx_scheduler_quota(). */
JxQuota *jx_runner_quota(JxRunner *runner, const char *name, guint capacity);
/* NULL without --out. */
JxResume *jx_runner_resume(const JxRunner *runner);
/* See jx_folder_add_file(). Needs --out. */
void jx_runner_add_file(JxRunner *runner, const char *name, const char *text);
/* Once all jobs have ended: whether what earlier runs left in the --out folder can go. It can after
 * a run with no --job that was not cancelled, and in which no job failed before it could run. */
bool jx_runner_may_tidy(const JxRunner *runner);
/* "jobexec: TEXT", masked. */
void jx_runner_notice(JxRunner *runner, const char *text);
/* Lends the terminal to a shell: the live view goes, and output is held until it is given back. */
void jx_runner_lend_terminal(JxRunner *runner, bool lent);
