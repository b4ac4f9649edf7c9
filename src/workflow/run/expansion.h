/* Grows the graph of a run: a workflow's jobs, a matrix's legs, the jobs of a call.
 *
 * The same code serves before the run, for as much as is known then, and during it. */
#pragma once

#include "workflow/run/workflow_plan.h"

/* Makes the root, with the jobs of the run's own workflow. Takes over `inputs`. */
void jx_expansion_start(JxWorkflowPlan *plan, const JxWorkflowFile *file, json_t *inputs);
/* Evaluates what the graph needs of a job: its name, continue-on-error, legs, and the inputs and
 * jobs of the workflow that it calls (after jx_workflow_files_resolve()). What is not known yet
 * is left for a later call. Going past a limit is JX_ERROR_DENIED. */
bool jx_expansion_evaluate(JxPlannedJob *job, GError **error);
/* The jobs of a call have ended: sets its outputs. */
bool jx_expansion_collect_outputs(JxPlannedJob *job, GError **error);
