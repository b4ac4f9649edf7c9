/* From the command line to the event that starts the run. */
#pragma once

#include "workflow/run/state.h"

/* Sets the run's vars, env, github, title and filtered_out, and makes its root. */
bool jx_trigger_run(JxWorkflowRun *run, const JxWorkflowFile *file, GError **error);
