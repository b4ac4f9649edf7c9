/* One job of a workflow, or one leg of its matrix: its folder, containers and steps, up to its
 * outputs.
 *
 * It evaluates the workflow's `env` and `defaults`, and the job's `env`, `defaults`, `container`,
 * `services`, `timeout-minutes`, `steps` and `outputs`. The job's other keys (`if`, `name`,
 * `runs-on`, `strategy`, `concurrency`, `continue-on-error`) are the caller's.
 *
 * No callback is made from inside a call to these functions. */
#pragma once

#include "workflow/model/uses.h"
#include "workflow/steps/workflow_settings.h"
#include "yaml/yaml.h"

typedef struct JxJobLifecycle JxJobLifecycle;

/* The nodes, `origin` and `accel` outlive the job; the rest is copied or referenced. */
typedef struct {
    const JxYaml *workflow, *job; /* both have passed the checks */
    const JxUses *origin; /* the repository of the workflow's file; NULL for the user's project */
    const char *id;       /* the job's key, for github.job */
    const char *title;    /* how others see it in `jobexec devices` */
    /* An object with github, job, inputs, vars, secrets, needs, matrix and strategy. The job adds
     * what only it knows to its own copies of github and job. */
    json_t *contexts;
    json_t *for_builtins; /* further members of github that only built-in actions see; or NULL */
    /* Where it runs when its `container` is absent or evaluates to no image: in `image` (from -P),
     * else on this machine. If `refusal` is set it does not run there, and fails with that text. */
    const char *image;
    const char *refusal;
    const char *accel; /* the cards that -A gives it, or NULL */
} JxWorkflowJobRequest;

JxJobLifecycle *jx_job_lifecycle_start(JxWorkflowSettings *settings,
                                       const JxWorkflowJobRequest *request,
                                       const JxWorkflowJobEvents *events, void *data);
/* As GitHub cancels a job: the running step is stopped unless its `if` still holds, and always(),
 * cancelled() and post steps run, for five minutes at most. A second call changes nothing. */
void jx_job_lifecycle_cancel(JxJobLifecycle *self);
/* Kills what runs and starts no more steps. Containers and folders are still removed. */
void jx_job_lifecycle_force(JxJobLifecycle *self);
/* Slows the steps while the reader of the log is behind. */
void jx_job_lifecycle_pause(JxJobLifecycle *self, bool paused);
