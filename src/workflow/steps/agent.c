#include "workflow/steps/agent.h"

#include "sandbox/targets.h"

#include <unistd.h>

struct JxAgent {
    JxAgentSettings settings;
    GQueue terminal_queue;
};

JxAgent *jx_agent_new(const JxAgentSettings *settings)
{
    JxAgent *agent = g_new0(JxAgent, 1);
    agent->settings = *settings;
    agent->settings.shell_on_failure &= isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
    settings->targets->notice = settings->notice;
    settings->targets->notice_data = settings->data;
    return agent;
}

const JxAgentSettings *jx_agent_settings(const JxAgent *agent)
{
    return &agent->settings;
}

GQueue *jx_agent_terminal_queue(JxAgent *agent)
{
    return &agent->terminal_queue;
}

void jx_agent_close(JxAgent *agent, void (*closed)(void *data), void *data)
{
    jx_targets_drain(agent->settings.targets, closed, data);
    g_free(agent);
}
