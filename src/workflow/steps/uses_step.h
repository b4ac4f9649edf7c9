/* The inputs of a `uses` step, and the call of a built-in action. */
#pragma once

#include "workflow/steps/step.h"

/* It names an image, or has loaded an action that runs in one. */
bool jx_step_is_docker_action(const JxStep *step);
/* Sets step->inputs from its `with` and its action's defaults. */
bool jx_step_evaluate_inputs(JxStep *step, GError **error);
/* Leads to jx_step_end(). */
bool jx_run_builtin(JxStep *step, GError **error);
