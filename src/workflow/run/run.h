/* One run of a workflow: all that stands above its single jobs. */
#pragma once

#include "plan/runner.h"
#include "sandbox/sandbox.h"
#include "yaml/problems.h"

#include <sys/resource.h>

/* The command line. Lists end with NULL, and everything outlives the run. */
typedef struct {
    JxTargets *targets;
    const char *path;
    const char *event, *event_file, *base;                /* or NULL */
    const char *const *inputs, *const *vars, *const *env; /* NAME=VALUE */
    const char *const *secrets, *const *secret_files;
    const char *const *platforms, *const *repositories;
    const char *const *selected;
    const char *out;     /* or NULL */
    const char *program; /* the path of jobexec, which serves `docker` in host steps; or NULL */
    rlim_t open_files;   /* the soft limit for host steps; 0 for ours */
    gint64 stop_timeout_ms;
    bool limit_given; /* -j, which lifts the limits on host and container jobs */
    bool resume, dry_run, docker_socket, shell_on_failure;
} JxWorkflowRunRequest;

typedef struct JxWorkflowRun JxWorkflowRun;

JxWorkflowRun *jx_workflow_run_new(const JxWorkflowRunRequest *request);
void jx_workflow_run_free(JxWorkflowRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxWorkflowRun, jx_workflow_run_free)

/* Reads, fetches and checks all that can be known before a job runs. False if nothing may run. */
bool jx_workflow_run_prepare(JxWorkflowRun *run);
/* What that found: errors, warnings and notes, as masked lines for stderr. */
char *jx_workflow_run_findings(const JxWorkflowRun *run);
/* For the runner, once it is prepared. The settings of the shared flags are left unset. */
JxRunSettings jx_workflow_run_settings(JxWorkflowRun *run);
