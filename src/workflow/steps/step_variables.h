/* What a step is told about itself: in the github context, and in its variables. */
#pragma once

#include "workflow/steps/step.h"

/* For a stage that starts. Its `env` and `if` still see the repository and ref of the action around
 * it, or at the top those of the last step that ran. */
void jx_step_set_contexts(JxStep *step);
/* Once its condition holds: github.action_repository and github.action_ref become its own. */
void jx_step_set_action_contexts(JxStep *step);

/* A new object with the step's variables, on top of those of the machine or the image. A null
 * takes one of those away. Paths are as the job's steps see them. */
json_t *jx_step_variables(JxStep *step);
/* The same, with the PATH and the rest that a process needs in the job's own sandbox. */
json_t *jx_step_sandbox_variables(JxStep *step);
