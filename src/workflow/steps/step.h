/* A job's steps, as a tree: the job has a sequence of steps, and so has each composite action.
 * The tree lasts until the job ends, because post stages go back to it. sequence.h runs it. */
#pragma once

#include "expr/template.h"
#include "workflow/builtin/builtin.h"
#include "workflow/model/action_yaml.h"
#include "workflow/steps/running_job.h"

typedef struct JxStep JxStep;

typedef enum {
    JX_STAGE_PRE,
    JX_STAGE_MAIN,
    JX_STAGE_POST,
} JxStage;

/* Why a step is being stopped. A later reason in this list overrules an earlier one. */
typedef enum {
    JX_STOP_NONE,
    JX_STOP_CANCEL,
    JX_STOP_TIMEOUT,
    JX_STOP_FORCE,
} JxStop;

typedef struct {
    JxRunningJob *job;
    JxStep *caller; /* the step that uses the composite action; NULL for the job's own */
    GPtrArray *steps;
    GPtrArray *posts; /* the steps whose post stage is due; the last runs first */
    json_t *contexts; /* its own object, with its own `github` and `steps` */
    JxStatus status;
    JxFailure failure;

    /* While a stage runs. */
    JxStage stage;
    unsigned next;
    JxStep *current;
    bool is_halted; /* no further step starts */
    JxSource *advance;
    JxCallback done;
    void *data;
} JxSequence;

typedef enum {
    JX_STEP_IDLE,
    JX_STEP_HASHING, /* its condition waits for hashFiles() */
    JX_STEP_WORKING,
} JxStepState;

struct JxStep {
    JxRunningJob *job;
    JxSequence *sequence;
    const JxYaml *node;
    char *number; /* "3", or "3.1" inside a composite action */
    char *id;     /* its own, or one such as "__run_2" */

    /* What it uses, once that is loaded (action_loader.h). */
    JxUses *uses;         /* NULL for a `run` step */
    const JxUses *origin; /* the repository of the action; NULL for the user's project */
    const JxBuiltin *builtin;
    JxAction *action;       /* NULL for an image, and for a folder with only a Dockerfile */
    const char *dockerfile; /* the name of that Dockerfile */
    char *folder;           /* the action's, as the steps see it */
    JxSequence *body;       /* a composite action's steps */
    char *image;            /* a Docker action's, once it is built */
    json_t *saved_state;    /* from GITHUB_STATE */
    bool is_post_queued;

    /* The stage that runs, or ran last. */
    JxStepState state;
    JxStage stage;
    unsigned serial; /* no other stage of the job has it */
    char *name;
    json_t *env; /* its own `env`, over that of its callers */
    json_t *inputs, *outputs;
    JxStop stop;
    JxFailure failure;
    bool is_passed_over; /* it has failed, and at the debug shell the user chose to go on */
    JxTimeLimit timeout;
    JxWorker *worker;
    /* Whoever does the stage's work sets these. `interrupt` gets `work` at each request to stop,
     * and must lead to jx_step_end(). It is NULL while the work is sure to end by itself. */
    JxCallback interrupt;
    void *work;
    void (*ended)(JxStep *step); /* from jx_step_end() */
};

/* `contexts` is copied, one level deep. */
JxSequence *jx_sequence_new(JxRunningJob *job, JxStep *caller, const JxYaml *steps,
                            json_t *contexts);
void jx_sequence_free(JxSequence *sequence);
/* For expressions. The env context is the job's, with `env` (or NULL) on top. */
JxExprScope jx_sequence_scope(JxSequence *sequence, json_t *env);
JxExprScope jx_step_scope(JxStep *step);

/* Forgets the last stage, and numbers this one. */
void jx_step_enter_stage(JxStep *step, JxStage stage);
bool jx_step_has_stage(const JxStep *step, JxStage stage);
/* The `if`, `pre-if` or `post-if` of its present stage, or NULL. */
const JxYaml *jx_step_condition(const JxStep *step);
/* Evaluates its own continue-on-error. */
bool jx_step_continues_on_error(JxStep *step, GError **error);
/* Sets an entry of `outputs` or `saved_state`. The last of names that differ in case will count. */
void jx_step_store(json_t *values, const char *name, json_t *value);

/* Starts its time-out anew. */
void jx_step_start_timeout(JxStep *step);
/* Logs a failure, which counts when the step ends: "step 3 (NAME) " and then the text. */
void jx_step_fail(JxStep *step, int exit_code, const char *format, ...) G_GNUC_PRINTF(3, 4);
void jx_step_stop(JxStep *step, JxStop why);
/* The stage's work is done by step->worker, which a stop cancels. */
void jx_step_use_worker(JxStep *step);
/* The stage's work is over; `error` (or NULL) is a failure. */
void jx_step_end(JxStep *step, const GError *error);

/* The `timeout-minutes` of a job or a step. It leaves *milliseconds alone if there is none. */
bool jx_timeout_minutes(const JxYaml *owner, const JxExprScope *scope, gint64 *milliseconds,
                        GError **error);
/* Whether an expression in or below a node reads github.token or secrets.GITHUB_TOKEN. */
bool jx_reads_token(const JxYaml *node);
