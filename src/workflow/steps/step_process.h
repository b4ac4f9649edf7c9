/* The process of a step, with its command files and workflow commands. */
#pragma once

#include "workflow/steps/step.h"

/* It is copied. */
typedef struct {
    const char *const *argv;
    const char *folder; /* as the process sees it */
    /* The rest is for a container of the step's own; otherwise it runs in the job's sandbox. */
    JxSandbox *sandbox;
    const JxPathMap *mounts; /* not copied */
    json_t *variables;
    JxCallback ended; /* in place of jx_step_end(); it gets `data` */
    void *data;
} JxStepProcess;

/* Takes over the step's `interrupt`, and records the step's failures. */
bool jx_step_process_start(JxStep *step, const JxStepProcess *process, GError **error);
