/* What the files of this folder share: a run, and what it keeps at each node of its graph. */
#pragma once

#include "workflow/run/concurrency.h"
#include "workflow/run/project.h"
#include "workflow/run/run.h"
#include "workflow/run/run_attempt.h"
#include "workflow/run/user_config.h"
#include "workflow/run/workflow_files.h"
#include "workflow/steps/agent.h"

/* The secret or variable that turns on debug output. */
#define JX_DEBUG_SWITCH "ACTIONS_STEP_DEBUG"

struct JxWorkflowRun {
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

    json_t *github, *vars, *env;
    json_t *given_payload; /* --event-file, or NULL */
    char **withheld;       /* the variables of our environment that --secret took */
    char *title;
    char *filtered_out; /* why the event does not start the workflow, or NULL */

    JxNode *root;
    guint node_count;
    bool in_preflight; /* no job has ended, so `needs` is not known */

    JxRunner *runner;
    JxAgent *agent;
    GPtrArray *waiting; /* the started jobs that wait for a concurrency group */
};

/* One use of a workflow file: the run's own, or a call. */
typedef struct JxFrame {
    const struct JxFrame *caller; /* or NULL */
    const JxWorkflowFile *file;
    json_t *inputs, *secrets;
    json_t *unknown_inputs; /* before the run: its keys are the inputs that depend on a job */
    bool has_all_secrets;   /* every call on the way here says `secrets: inherit` */
} JxFrame;

/* Where the two kinds of `concurrency` key stand. A calling job can have both. */
typedef enum {
    JX_LEVEL_JOB,
    JX_LEVEL_WORKFLOW,
    JX_LEVEL_COUNT,
} JxConcurrencyLevel;

/* The data of every node: a job, a matrix or one of its legs. The root counts as a call of the
 * run's workflow, with no `frame` and no `yaml`. */
typedef struct {
    JxWorkflowRun *run;
    JxNode *node;
    const JxFrame *frame; /* the workflow in which it stands */
    const JxYaml *yaml;
    JxFrame *called; /* the workflow that it calls, or NULL */

    json_t *strategy; /* a matrix's or a leg's `strategy` context, or NULL */
    json_t *leg;      /* a leg's entry from jx_matrix_expand(), or NULL */
    JxMember *members[JX_LEVEL_COUNT];

    /* Found out before the run. */
    bool never_runs;
    bool follows_skip;    /* a job before it never runs, so success() cannot hold */
    char *expected_error; /* the error with which it will fail if it gets that far, or NULL */
    JxNode
        *sample_leg; /* for a matrix of calls whose legs are not known: the jobs of any one leg */
} JxPlannedJob;
