/* hashFiles() may read for minutes, and an expression cannot wait. So a child goes through a step's
 * expressions first, and we take over its digests. What failed there fails again here. */
#pragma once

#include "workflow/steps/step.h"

/* False if the step has no use for it. Otherwise it leads to jx_step_decide(), or after a stop to
 * jx_step_end(). */
bool jx_prehash_start(JxStep *step);
/* For JxExprScope.hash_files. It blocks for a digest that the child did not make. */
char *jx_prehash_get(const char *const *patterns, void *leg_state, GError **error);
