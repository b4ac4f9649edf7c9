/* The `inputs` context, from what a workflow declares and what it was given. */
#pragma once

#include "expr/expr.h"
#include "workflow/model/workflow_yaml.h"

/* `event` is workflow_dispatch or workflow_call, and `given` maps names to values of any type.
 * Defaults are evaluated in `scope`. An error names every input that is missing. */
json_t *jx_inputs_resolve(const JxWorkflow *workflow, const char *event, json_t *given,
                          const JxExprScope *scope, GError **error);
