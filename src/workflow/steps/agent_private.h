/* The agent as its jobs see it. */
#pragma once

#include "job/backend.h"
#include "workflow/steps/agent.h"

const JxAgentSettings *jx_agent_settings(const JxAgent *agent);
/* The Docker back end, made at the first call. */
JxBackend *jx_agent_backend(JxAgent *agent, GError **error);
/* The failed steps that want the terminal; the first has it. */
GQueue *jx_agent_terminal_queue(JxAgent *agent);
/* Removes a scratch folder while other jobs run. Closing waits for it. */
void jx_agent_discard(JxAgent *agent, const char *folder);
