/* The event that starts a run: its name, its payload, and the `github` context around it. */
#pragma once

#include "workflow/model/workflow_yaml.h"
#include "workflow/run/project.h"

/* `wanted` if the workflow lists it; for NULL, workflow_dispatch if it is listed, else the first.
 */
const char *jx_event_choose(const JxWorkflow *workflow, const char *wanted, GError **error);
/* What GitHub would send if the project's last commit caused this event. `base` may be NULL. */
json_t *jx_event_payload(const JxWorkflow *workflow, const char *event, const JxProject *project,
                         const JxBase *base);
/* What the payload says of refs, commits and people wins over what the project says. The run's id
 * and attempt, and the token, are left to the caller. */
json_t *jx_event_context(const JxWorkflow *workflow, const char *event, const JxProject *project,
                         json_t *payload);
/* pull_request and its relatives, whose payload has a `pull_request`. */
bool jx_event_is_pull_request(const char *event);
