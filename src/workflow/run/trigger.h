/* From the command line to the event that starts the run. */
#pragma once

#include "workflow/run/workflow_plan.h"

/* Sets the plan's secrets, vars and env, and masks the secrets. */
bool jx_trigger_read_values(JxWorkflowPlan *plan, GError **error);
/* Sets its github, title and filtered_out, and makes its root. */
bool jx_trigger_run(JxWorkflowPlan *plan, const JxWorkflowFile *file, GError **error);
