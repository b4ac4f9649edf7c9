/* `steps`, in a job or in a composite action. */
#pragma once

#include "workflow/model/schema.h"

/* What the expressions of a composite action may use. */
#define JX_COMPOSITE_NAMES "github inputs vars strategy matrix env job runner steps hashFiles"

extern const JxShape jx_shape_job_steps, jx_shape_composite_steps, jx_shape_shell;

/* Makes the steps context known, with the ids of all these steps. */
void jx_know_step_ids(JxChecker *checker, const JxYaml *steps);
