/* What a front end (a batch, a workflow) gives the runner: its jobs, and the means to run them. */
#pragma once

#include "mask/mask.h"
#include "plan/scheduler.h"

typedef struct JxRunner JxRunner;
typedef struct JxResume JxResume;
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
    /* Whether --resume keeps the earlier success of a job whose definition is the same. May set
     * *why: to words that follow "it succeeded in an earlier run, " if the job may not pass today,
     * or with false to words that follow "it runs again, since ". */
    bool (*keeps)(const JxNode *job, const JxOutcome *earlier, JxResume *resume, char **why,
                  void *data);

    /* Before any job: call jx_runner_begin() now or later. If this is NULL, the run just begins. */
    void (*open)(JxRunner *runner, void *data);
    /* Gives the front end's own object for the job, which `stop`, `pause` and `proceed` get. */
    void *(*start)(JxTask *task, JxNode *job, void *data);
    /* The job is cancelled, by this signal or else SIGTERM; SIGKILL means with no more grace. */
    void (*stop)(void *job, int signal);
    /* The reader of our output or the disk is behind, or has caught up. */
    void (*pause)(void *job, bool paused);
    /* The answer to jx_task_request_place(). */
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
    const char *code_folder; /* whose commit the reports name; NULL for the current one */

    struct JxCommandRecord *record; /* for `jobexec jobs`; or NULL */

    /* The flags that both commands have. */
    guint limit;                 /* -j, or 0 */
    const char *out;             /* or NULL */
    const char *const *selected; /* --job; empty for all */
    bool resume, dry_run;
} JxRunSettings;
