/* The keys of a job that are evaluated before its steps: `env`, `container`, `services`,
 * `timeout-minutes` and `defaults`. */
#pragma once

#include "workflow/steps/services.h"
#include "workflow/steps/step.h"

typedef struct {
    JxSequence *steps; /* whose contexts the expressions see */
    const JxYaml *workflow, *node;
    char *image, *refusal; /* those of JxWorkflowJobRequest */

    json_t *container; /* the evaluated `container`, or that of `image`; NULL for this machine */
    bool is_mapped;    /* the job was written for a machine, and -P gave it `image` */
} JxJobKeys;

/* Makes the job's folder too, since expressions can read its paths. What has no member above goes
 * to the running job. *services may be set after a failure too. */
bool jx_job_keys_evaluate(JxJobKeys *keys, JxServices **services, GError **error);
void jx_job_keys_clear(JxJobKeys *keys);
