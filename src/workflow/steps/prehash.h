/* hashFiles() may read for minutes, and an expression cannot wait. So a step's expressions are
 * first evaluated only to learn which digests they need, and a worker makes those. */
#pragma once

#include "workflow/steps/step.h"

/* For the step's own keys. False if they do not call hashFiles(). Otherwise it leads to
 * jx_step_decide(), or after a stop to jx_step_end(). */
bool jx_prehash_start(JxStep *step);
/* The same for the defaults of its action's inputs, once it runs. It leads to `next`. */
bool jx_prehash_defaults(JxStep *step, JxCallback next);
/* For JxExprScope.hash_files. It blocks for a digest that was not made beforehand. */
char *jx_prehash_get(const char *const *patterns, void *leg_state, GError **error);
