/* The process of a step, with its command files and workflow commands. */
#pragma once

#include "workflow/steps/step.h"

/* It is copied. */
typedef struct {
    const char *const *argv;
    const char *folder; /* as the process sees it */
    /* These three are for a container of the step's own; otherwise it runs at the job's site. */
    JxSandbox *sandbox;
    json_t *variables;
    JxCallback ended; /* in place of jx_step_end(); it gets `data` */
    void *data;
} JxLaunch;

/* Takes over the step's `interrupt`, and records the step's faults. */
bool jx_launch(JxStep *step, const JxLaunch *launch, GError **error);
