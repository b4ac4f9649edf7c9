/* Docker actions. Each stage has a container of its own, whose supervisor starts the image's
 * entrypoint: the variables, and so the secrets, are never shown to the engine. */
#pragma once

#include "workflow/steps/step.h"

/* Leads to jx_step_end(), unless it returns false. */
bool jx_run_docker_action(JxStep *step, GError **error);
