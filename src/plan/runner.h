/* Runs a graph, with all that a person sees of it or that is stored: prefixed lines, the live view,
 * the closing table, logs, reports, --resume and --dry-run. A front end (a batch, a workflow) says
 * what its jobs are and runs each one. */
#pragma once

#include "job/backend.h"
#include "mask/mask.h"
#include "plan/scheduler.h"

typedef struct JxRunner JxRunner;
/* A started job. */
typedef struct JxTask JxTask;

/* No callback is made from inside a jx_runner_ or jx_task_ call, and each may make such calls. */
typedef struct {
    JxRules rules;
    /* All that defines a job, as text with no secret in it. --resume runs the job again when this,
     * its matrix values, or any job before it has changed. Asked of a prepared job. */
    char *(*definition)(const JxNode *job, void *data);
    /* Lines about a job for --dry-run, where nothing is prepared; or NULL. */
    char *(*describe)(const JxNode *job, void *data);
    /* What a dry run prints on stdout, masked, for these jobs that would run; the plan then goes to
     * stderr. May be NULL, or give NULL. */
    char *(*document)(const GPtrArray *jobs, void *data);
    /* --resume keeps a job that started then: a sentence to be its reason, or NULL. May be NULL. */
    char *(*explain_kept)(gint64 started_ms, void *data);

    /* Before any job: call jx_runner_begin() now or later. If this is NULL, the run just begins. */
    void (*open)(JxRunner *runner, void *data);
    /* Gives the front end's own object for the job, which the next three get. */
    void *(*start)(JxTask *task, JxNode *job, void *data);
    /* The job is cancelled, by this signal or else SIGTERM; SIGKILL means with no more grace. */
    void (*stop)(void *job, int signal);
    /* The reader of our output is behind, or has caught up. */
    void (*pause)(void *job, bool paused);
    /* The answer to jx_task_requeue(). */
    void (*proceed)(void *job);
    /* All jobs have ended, or the run was cancelled before it began: clean up, then call
     * jx_runner_closed(), now or later. Not called for --dry-run. May be NULL. */
    void (*close)(JxRunner *runner, void *data);
} JxFrontEnd;

typedef struct {
    const char *title; /* the file's or the workflow's name */
    JxNode *root;      /* has no cycle */
    JxMasker *masker;
    const JxFrontEnd *front_end;
    void *data;

    /* The flags that both commands have. */
    guint limit;                 /* -j, or 0 */
    const char *out;             /* or NULL */
    const char *const *selected; /* --job; empty for all */
    bool resume, dry_run;
} JxRunSettings;

/* Takes the --out folder. What the settings point to outlives the runner. `done` gets the exit
 * code, once all is written. */
JxRunner *jx_runner_start(const JxRunSettings *settings, void (*done)(int exit_code, void *data),
                          void *data, GError **error);
void jx_runner_free(JxRunner *runner);

void jx_runner_begin(JxRunner *runner);
/* In place of that: every job is skipped for this reason, and the exit code is 0. */
void jx_runner_skip(JxRunner *runner, const char *reason);
void jx_runner_closed(JxRunner *runner);
/* Jobs whose condition still holds run on, for five minutes at most; a second signal ends them
 * too. The exit code is 128+signal, or 1 for a cancel that has no signal (0). */
void jx_runner_cancel(JxRunner *runner, int signal, const char *reason);
/* Cancels one job or group that is under way, as a concurrency group does. */
void jx_runner_cancel_node(JxRunner *runner, JxNode *node, const char *reason);
/* See jx_scheduler_pool(). */
JxPool *jx_runner_pool(JxRunner *runner, const char *name, guint capacity);
/* "jobexec: TEXT", masked. */
void jx_runner_notice(JxRunner *runner, const char *text);
/* Lends the terminal to a shell: the live view goes, and output is held until it is given back. */
void jx_runner_lend_terminal(JxRunner *runner, bool lent);

/* The job's output, masked already, in any pieces. It goes to the log, and out in whole lines. */
void jx_task_output(JxTask *task, JxStream stream, const char *bytes, size_t length);
/* A line of our own among the job's output, and in its log. All texts below are masked here. */
void jx_task_notice(JxTask *task, const char *text);
/* What it does now, for the live view: a step's name, "pulling IMAGE"; or NULL. */
void jx_task_status(JxTask *task, const char *text);
void jx_task_devices(JxTask *task, const char *const *names);
/* Names this job with this definition in this --out folder, the same after --resume; NULL with no
 * folder. Hexadecimal digits. */
const char *jx_task_key(const JxTask *task);
/* Whether stdout and stderr are shown in one place: for JxSpec.merge_output. */
bool jx_task_merges_output(const JxTask *task);

/* It waits for cards or a concurrency group: see jx_scheduler_set_aside(). */
void jx_task_set_aside(JxTask *task, bool keep_pool);
/* The wait is over: go on when `proceed` comes. The job's time counts from then. */
void jx_task_requeue(JxTask *task);

typedef struct {
    JxResult result;
    const char *reason; /* a sentence, or NULL for a plain one from the result and the exit code */
    int exit_code;      /* negative for none */
    unsigned attempts;
    bool timed_out;      /* with JX_RESULT_CANCELLED: by nobody but its own time limit */
    json_t *outputs;     /* an object of strings, or NULL; it stays the caller's */
    const char *summary; /* text for report.html, such as the steps' summaries; or NULL */
} JxTaskEnd;

/* The last call on a task. No callback about the job follows. */
void jx_task_finish(JxTask *task, const JxTaskEnd *end);
