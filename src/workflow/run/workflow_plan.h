/* What is known of a run: its contexts, its files, and its graph of jobs. preflight.h fills it in,
 * and workflow_run.h runs it. */
#pragma once

#include "expr/template.h"
#include "mask/mask.h"
#include "plan/scheduler.h"
#include "sandbox/targets.h"
#include "workflow/run/concurrency.h"
#include "workflow/run/run_attempt.h"
#include "workflow/run/user_config.h"
#include "workflow/run/workflow_files.h"

#include <sys/resource.h>

/* The secret or variable that turns on debug output. */
#define JX_DEBUG_SWITCH "ACTIONS_STEP_DEBUG"

/* The command line. Lists end with NULL, and everything outlives the run. */
typedef struct {
    JxTargets *targets;
    const char *path;
    const char *event, *event_file, *base;                /* or NULL */
    const char *const *inputs, *const *vars, *const *env; /* NAME=VALUE */
    const char *const *secrets, *const *secret_files;
    const char *const *platforms, *const *accelerators, *const *repositories;
    const char *const *selected, *const *skipped;             /* --job and --skip */
    const char *const *card_options, *const *cluster_options; /* see JxWorkflowSettings */
    const char *out;                                          /* or NULL */
    const char *program; /* the path of jobexec, which serves `docker` in host steps; or NULL */
    rlim_t open_files;   /* the soft limit for host steps; 0 for ours */
    gint64 stop_timeout_ms;
    bool limit_given; /* -j, which lifts the limits on host and container jobs */
    bool resume, dry_run, docker_socket, shell_on_failure;
} JxWorkflowRunRequest;

typedef struct {
    JxWorkflowRunRequest request;
    JxProblems *problems;
    GPtrArray *notes; /* sentences that belong to no place in a file */
    JxMasker *masker;

    JxUserConfig *config;
    JxProject *project;
    JxRunAttempt *attempt;
    JxRunFolders *folders;
    JxWorkflowFiles *files;
    JxConcurrencyGroups *groups;

    json_t *github, *vars, *secrets, *env;
    json_t *given_payload; /* --event-file, or NULL */
    char **withheld;       /* the variables of our environment that --secret took */
    char *title;
    char *filtered_out; /* why the event does not start the workflow, or NULL */

    JxNode *root;
    guint node_count;
    bool in_preflight;      /* no job has ended, so `needs` is not known */
    json_t *action_digests; /* of local actions, by their folders: see job_resume.c */
} JxWorkflowPlan;

/* One use of a workflow file: a job's `uses`, or the command line's. */
typedef struct JxWorkflowCall {
    const struct JxWorkflowCall *caller; /* or NULL */
    const JxWorkflowFile *file;
    json_t *inputs, *secrets;
    json_t *unknown_inputs; /* before the run: its keys are the inputs that depend on a job */
    bool has_all_secrets;   /* every call on the way here says `secrets: inherit` */
} JxWorkflowCall;

/* Where the two kinds of `concurrency` key stand. A calling job can have both. */
typedef enum {
    JX_LEVEL_JOB,
    JX_LEVEL_WORKFLOW,
    JX_LEVEL_COUNT,
} JxConcurrencyLevel;

/* What is known before the run about whether a job will run. */
typedef enum {
    JX_JOB_MAY_RUN,
    JX_JOB_NEVER_RUNS,  /* its condition cannot hold */
    JX_JOB_IS_LEFT_OUT, /* by --skip */
} JxJobProspect;

/* The data of every node: a job, a matrix or one of its legs. The root is the call of the run's own
 * workflow, with no `call` and no `yaml`. */
typedef struct {
    JxWorkflowPlan *plan;
    JxNode *node;
    const JxWorkflowCall *call; /* the one in whose workflow it stands */
    const JxYaml *yaml;
    JxWorkflowCall *called; /* the one that it makes, or NULL */

    json_t *strategy; /* a matrix's or a leg's `strategy` context, or NULL */
    json_t *leg;      /* a leg's entry from jx_matrix_expand(), or NULL */
    bool has_no_legs; /* its matrix has no combination, so it runs once without one */
    JxMember *members[JX_LEVEL_COUNT];

    /* Found out before the run. */
    JxJobProspect prospect;
    bool follows_skip;    /* a job before it never runs, so success() cannot hold */
    char *expected_error; /* the error with which it will fail if it gets that far, or NULL */
    /* For a matrix of calls whose legs are not known yet: the jobs that any one leg will have. */
    JxNode *sample_leg;
} JxPlannedJob;

JxWorkflowPlan *jx_workflow_plan_new(const JxWorkflowRunRequest *request);
void jx_workflow_plan_free(JxWorkflowPlan *plan);

/* What the expressions of a job see, and which of them can be evaluated before the run. */

void jx_contexts_clear(JxExprScope *scope);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxExprScope, jx_contexts_clear)

/* github, vars, inputs and secrets. `call` may be NULL, which leaves out the last two. */
JxExprScope jx_call_scope(const JxWorkflowPlan *plan, const JxWorkflowCall *call);
/* Those, with needs, matrix and strategy. */
JxExprScope jx_planned_job_scope(const JxPlannedJob *job);

/* Whether a value of this job reads nothing that is still to come. Always true during the run. */
bool jx_planned_job_knows(const JxPlannedJob *job, const JxYaml *value);
bool jx_planned_job_knows_condition(const JxPlannedJob *job);
bool jx_planned_job_test_condition(const JxPlannedJob *job, JxAncestry ancestry, bool *holds,
                                   GError **error);

/* It has a matrix, and is not one of its legs. */
bool jx_planned_job_is_matrix(const JxPlannedJob *job);
/* Each use of a context in the job's text, with the bare conditions of its steps. */
void jx_planned_job_visit_uses(const JxPlannedJob *job, const JxTemplateCheck *visitor);
