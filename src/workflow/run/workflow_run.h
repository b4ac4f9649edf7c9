/* One run of a workflow: all that stands above its single jobs. */
#pragma once

#include "plan/runner.h"
#include "workflow/run/workflow_plan.h"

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
