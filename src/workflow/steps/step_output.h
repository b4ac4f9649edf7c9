/* Takes a step's output to the log, and does what the workflow commands in it say.
 *
 * As on GitHub, stdout and stderr each have lines of their own. Output on one stream can be read
 * before the ::add-mask:: on the other that is meant to hide it, so masks are taken at once, and
 * all else waits until a further round of reading has ended. */
#pragma once

#include "workflow/steps/step.h"

typedef struct JxStepOutput JxStepOutput;

/* `own_mounts` are those of a Docker action's container, and outlive the object; else NULL. */
JxStepOutput *jx_step_output_new(JxStep *step, const JxPathMap *own_mounts);
void jx_step_output_write(JxStepOutput *output, JxStream stream, const char *bytes, size_t length);
/* For `round_ended` of JxProcessEvents. */
void jx_step_output_end_round(JxStepOutput *output);
/* The output has ended. Frees the object. */
void jx_step_output_finish(JxStepOutput *output);
