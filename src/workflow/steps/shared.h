/* The agent as its jobs see it. */
#pragma once

#include "job/backend.h"
#include "workflow/steps/agent.h"

const JxAgentSettings *jx_agent_settings(const JxAgent *agent);
/* The Docker back end, made at the first call. */
JxBackend *jx_agent_backend(JxAgent *agent, GError **error);
/* Makes a folder that lasts from run to run, and gives its path. */
char *jx_agent_lasting_folder(const char *name, GError **error);
/* The failed steps that want the terminal; the first has it. */
GQueue *jx_agent_terminal_queue(JxAgent *agent);
