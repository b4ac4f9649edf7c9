/* Whether an event gets past the filters under `on`: types, branches, tags and paths. */
#pragma once

#include "workflow/model/workflow_yaml.h"

/* Whether the event has a branch, tag or path filter. */
bool jx_filters_exist(const JxWorkflow *workflow, const char *event);
/* `github` is the context, and `changes` the changed paths, ending with NULL. *why is set to a
 * sentence in both cases. */
bool jx_filters_pass(const JxWorkflow *workflow, const json_t *github, const char *const *changes,
                     char **why);
