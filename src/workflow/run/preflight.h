/* What is done before the run, so that nothing starts that is known to be refused later. */
#pragma once

#include "workflow/run/workflow_plan.h"

/* Reads, fetches and checks all that can be known before a job runs. Findings go to the plan's
 * problems and notes. False if nothing may run; `error` is set unless a problem says why. */
bool jx_preflight(JxWorkflowPlan *plan, GError **error);
