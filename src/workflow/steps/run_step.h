/* `run` steps. */
#pragma once

#include "workflow/steps/step.h"

/* Leads to jx_step_end(), unless it returns false. */
bool jx_run_script(JxStep *step, GError **error);
