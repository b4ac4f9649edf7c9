/* Runs the steps of a job or of a composite action, one after another. */
#pragma once

#include "workflow/steps/step.h"

/* Runs one stage of each step that has it. `done` is never called from inside this call. */
void jx_sequence_run(JxSequence *sequence, JxStage stage, JxCallback done, void *data);
/* Before the first stage: the steps run as after a failed one. False, with no change, if no step's
 * condition could then hold. */
bool jx_sequence_start_failed(JxSequence *sequence, int exit_code, const char *reason);
/* After a cancel the running step goes on if its condition still holds, and so do later ones. */
void jx_sequence_stop(JxSequence *sequence, JxStop why);
