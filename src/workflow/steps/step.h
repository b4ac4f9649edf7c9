/* A job's steps, as a tree: the job has a sequence of steps, and so has each composite action.
 * The tree lasts until the job ends, because post stages go back to it. */
#pragma once

#include "expr/template.h"
#include "job/execution.h"
#include "workflow/builtin/builtin.h"
#include "workflow/model/action.h"
#include "workflow/steps/site.h"
#include "workflow/steps/workflow_job.h"

typedef struct JxSequence JxSequence;
typedef struct JxStep JxStep;

typedef enum {
    JX_STAGE_PRE,
    JX_STAGE_MAIN,
    JX_STAGE_POST,
} JxStage;

/* Why a step is being stopped; a later one overrules an earlier one. */
typedef enum {
    JX_STOP_NONE,
    JX_STOP_CANCEL,
    JX_STOP_TIMEOUT,
    JX_STOP_FORCE,
} JxStop;

/* The first thing that went wrong. */
typedef struct {
    char *reason; /* a sentence, or NULL while all is well */
    int exit_code;
} JxFault;

/* What the steps of one job share. */
typedef struct {
    JxJobSite *site;
    JxSequence *top;
    char *default_shell, *default_folder; /* `defaults.run`; "" for none */
    json_t *env;                          /* the workflow's, the job's, --env, then GITHUB_ENV */
    GPtrArray *paths;                     /* from GITHUB_PATH; the latest is first */
    GString *summary;
    GHashTable *copied_actions; /* a set of their folders */
    json_t *digests; /* of hashFiles(), by its patterns, while a step starts; else NULL */
    unsigned step_count, stage_count;
    /* It fails the job although the steps go on: the user chose to, or the job's sandbox is lost.
     */
    JxFault lasting_fault;
    JxTimeLimit timeout;    /* the job's; a wait for cards or ports does not count */
    JxExecution *execution; /* the process that runs now, or NULL */
    bool paused, has_added_matcher;
    bool has_own_masks; /* see JxWorkflowJobResult */
    bool awaits_user;   /* a failed step is at its shell, or its question */
    JxWorkflowJobEvents events;
    void *data;
} JxLegState;

struct JxSequence {
    JxLegState *job;
    JxStep *caller; /* the step that uses the composite action; NULL for the job's own */
    GPtrArray *steps;
    GPtrArray *posts; /* the steps whose post stage is due; the last runs first */
    json_t *contexts; /* its own object, with its own `github` and `steps` */
    JxStatus status;
    JxFault fault;

    /* While a stage runs. */
    JxStage stage;
    unsigned next;
    JxStep *current;
    bool halted;
    JxSource *advance;
    JxCallback done;
    void *data;
};

struct JxStep {
    JxSequence *sequence;
    const JxYaml *node;
    char *number;      /* "3", or "3.1" inside a composite action */
    char *action_name; /* github.action */

    /* What it uses, once that is loaded (loader.h). */
    JxUses *uses; /* NULL for a `run` step */
    const JxBuiltin *builtin;
    JxAction *action;
    char *folder;     /* the action's, on this machine */
    JxSequence *body; /* a composite action's steps */
    char *image;      /* a Docker action's, once it is built */
    json_t *state;
    bool post_queued;

    /* The stage that runs, or ran last. */
    JxStage stage;
    unsigned serial; /* no other stage of the job has it */
    char *name;
    json_t *env; /* its own `env`, over that of its callers */
    json_t *inputs, *outputs;
    JxStop stop;
    JxFault fault;
    bool running, went_on;
    JxTimeLimit timeout;
    JxSource *ending;
    struct JxLoader *loader;
    JxWorker *worker;
    /* Set by what does the stage's work. It is called at each request to stop, and must lead to
     * jx_step_end(). NULL while the work is sure to end by itself. */
    JxCallback interrupt;
    void *work;
};

/* Keeps the first fault. */
void jx_fault_record(JxFault *fault, int exit_code, const char *reason);

/* sequence.c */

/* `contexts` is copied, one level deep. */
JxSequence *jx_sequence_new(JxLegState *job, JxStep *caller, const JxYaml *steps, json_t *contexts);
void jx_sequence_free(JxSequence *sequence);
/* Runs one stage of each step that has it. `done` is never called from inside this call. */
void jx_sequence_run(JxSequence *sequence, JxStage stage, JxCallback done, void *data);
/* After a cancel the running step goes on if its condition still holds, and so do later ones. */
void jx_sequence_stop(JxSequence *sequence, JxStop why);
/* A step's stage is over. */
void jx_sequence_report(JxSequence *sequence, JxStatus status, const JxFault *fault);
/* For expressions. The env context is the job's, with `env` (or NULL) on top. */
JxExprScope jx_sequence_scope(JxSequence *sequence, json_t *env);

/* step.c */

JxStep *jx_step_new(JxSequence *sequence, const JxYaml *node, unsigned index, char *action_name);
void jx_step_free(JxStep *step);
bool jx_step_has_stage(const JxStep *step, JxStage stage);
/* It ends with jx_sequence_report(). */
void jx_step_start(JxStep *step, JxStage stage);
/* The rest of its start: skips it, or begins its work. */
void jx_step_decide(JxStep *step);
/* Evaluates its `env`, and then its condition. */
bool jx_step_is_wanted(JxStep *step, GError **error);
bool jx_step_condition(JxStep *step, bool *truth, GError **error);
void jx_step_stop(JxStep *step, JxStop why);

/* The `timeout-minutes` of a job or a step. It leaves *milliseconds alone if there is none. */
bool jx_timeout_minutes(const JxYaml *owner, const JxExprScope *scope, gint64 *milliseconds,
                        GError **error);

/* For what does a stage's work. */

JxJobSite *jx_step_site(const JxStep *step);
JxExprScope jx_step_scope(JxStep *step);
/* Logs a fault, which fails the step when it ends: "step 3 (NAME) " and then the text. */
void jx_step_fail(JxStep *step, int exit_code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* The work is over; `error` (or NULL) is a fault. */
void jx_step_end(JxStep *step, const GError *error);
/* The `interrupt` of work that is done in step->worker. */
void jx_step_stop_worker(void *step);
/* Whether continue-on-error, its own or a caller's, will excuse a failure. */
bool jx_step_is_excused(JxStep *step);
/* Forgets the faults, and starts the time-out anew. */
void jx_step_reset(JxStep *step);

/* The kinds of work. Each returns false if it could not start, and else leads to jx_step_end(). */

bool jx_run_script(JxStep *step, GError **error);
bool jx_run_action(JxStep *step, GError **error);
bool jx_run_node(JxStep *step, GError **error);
bool jx_run_docker(JxStep *step, GError **error);
