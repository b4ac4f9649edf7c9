/* What a step is told about its job: the github and runner contexts, and the variables. */
#pragma once

#include "workflow/steps/step.h"

/* Sets github.workspace, github.event_path and the runner context, as the site's steps see them. */
void jx_site_publish(const JxJobSite *site, json_t *contexts);
/* Sets what the github context says of the stage that starts. */
void jx_step_publish(JxStep *step);

/* A new object with the step's variables, on top of those of the machine or the image. A null
 * takes one of those away. */
json_t *jx_step_variables(JxStep *step);
/* The same, with the PATH and the rest that a process needs at the job's own site. */
json_t *jx_step_site_variables(JxStep *step);
/* As JxSpawn.env wants them. */
char **jx_variables_list(json_t *variables);
