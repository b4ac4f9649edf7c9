/* One leg of a workflow's job: its workspace, containers and steps, up to its outputs.
 *
 * The leg evaluates the workflow's `env` and `defaults`, and the job's `env`, `defaults`,
 * `container`, `services`, `timeout-minutes`, `steps` and `outputs`. The job's other keys (`if`,
 * `name`, `runs-on`, `strategy`, `concurrency`, `continue-on-error`) are the caller's.
 *
 * No callback is made from inside a call to these functions. */
#pragma once

#include "sandbox/observer.h"
#include "workflow/steps/agent.h"
#include "yaml/yaml.h"

typedef struct JxWorkflowJob JxWorkflowJob;

/* The nodes outlive the leg; the rest is copied or referenced. */
typedef struct {
    const JxYaml *workflow, *job; /* both have passed the checks */
    const char *id;               /* the job's key, for github.job */
    const char *title;            /* how others see it in `jobexec devices` */
    /* An object with github, inputs, vars, secrets, needs, matrix and strategy; it is not changed.
     * The leg adds job, workspace, event_path (it writes github.event there), action and the like
     * to its own copy of github, and exports its scalars as GITHUB_*. */
    json_t *contexts;
    /* Where it runs when its `container` is absent or evaluates to no image: in `image` (from -P),
     * else on this machine. If `refusal` is set it does not run there, and fails with that text. */
    const char *image;
    const char *refusal;
} JxWorkflowJobRequest;

typedef enum {
    JX_STATUS_SUCCESS,
    JX_STATUS_FAILURE,
    JX_STATUS_CANCELLED,
} JxStatus;

/* It lasts until the callback returns. All text is masked. */
typedef struct {
    JxStatus status;    /* a failure after its own time-out, which the caller shows as cancelled */
    const char *reason; /* a sentence that names the step; NULL after a success */
    int exit_code;      /* the first failed step's; 124 after a time-out, 125 if it is our fault */
    bool timed_out;
    json_t *outputs;     /* names to strings; empty ones and those with secrets are left out */
    const char *summary; /* the steps' summaries, in Markdown; "" for none */
    bool has_own_masks;  /* ::add-mask:: was given a value that is none of the job's secrets */
} JxWorkflowJobResult;

/* Any member but `done` may be NULL. */
typedef struct {
    /* The job's log, masked: the steps' output, with a heading for each. It is all JX_STDOUT.
     * `notice` is for what the user should see even when the log is not shown. */
    JxObserver observer;
    /* A step starts; its name is masked. */
    void (*step)(const char *name, void *data);
    /* --shell-on-failure takes the terminal (true) or gives it back: show nothing meanwhile. */
    void (*terminal)(bool taken, void *data);
    /* Once, after all output, when nothing runs. The leg is freed when this returns. */
    void (*done)(const JxWorkflowJobResult *result, void *data);
} JxWorkflowJobEvents;

JxWorkflowJob *jx_workflow_job_start(JxAgent *agent, const JxWorkflowJobRequest *request,
                                     const JxWorkflowJobEvents *events, void *data);
/* As GitHub cancels a job: the running step is stopped unless its `if` still holds, and always(),
 * cancelled() and post steps run, for five minutes at most. A second call changes nothing. */
void jx_workflow_job_cancel(JxWorkflowJob *leg);
/* Kills what runs and starts no more steps. Containers and folders are still removed. */
void jx_workflow_job_force(JxWorkflowJob *leg);
/* Slows the steps while the reader of the log is behind. */
void jx_workflow_job_pause(JxWorkflowJob *leg, bool paused);
