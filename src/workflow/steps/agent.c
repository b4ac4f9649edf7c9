#include "workflow/steps/agent_private.h"

#include "base/loop.h"
#include "job/docker.h"
#include "job/sweep.h"
#include "workflow/steps/leftovers.h"

#include <unistd.h>

struct JxAgent {
    JxAgentSettings settings;
    JxBackend *backend;
    GQueue terminal_queue;
    unsigned removals;
    JxSource *closing;
    JxCallback closed;
    void *data;
};

JxAgent *jx_agent_new(const JxAgentSettings *settings)
{
    JxAgent *agent = g_new0(JxAgent, 1);
    agent->settings = *settings;
    agent->settings.shell_on_failure &= isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
    return agent;
}

const JxAgentSettings *jx_agent_settings(const JxAgent *agent)
{
    return &agent->settings;
}

JxBackend *jx_agent_backend(JxAgent *agent, GError **error)
{
    if (!agent->backend)
        agent->backend = jx_docker_backend_new(error);
    return agent->backend;
}

GQueue *jx_agent_terminal_queue(JxAgent *agent)
{
    return &agent->terminal_queue;
}

static void finish_closing(void *data)
{
    g_autofree JxAgent *agent = data;
    agent->closed(agent->data);
}

static void close_if_idle(JxAgent *agent)
{
    if (!agent->closed || agent->removals)
        return;
    if (agent->backend) {
        agent->backend->close(agent->backend, finish_closing, agent);
    } else {
        jx_sweep_folders();
        jx_after(&agent->closing, 0, finish_closing, agent);
    }
}

static void on_removed(const char *failure, void *data)
{
    JxAgent *agent = data;
    if (failure)
        agent->settings.notice(failure, agent->settings.data);
    agent->removals--;
    close_if_idle(agent);
}

void jx_agent_discard(JxAgent *agent, const char *folder)
{
    agent->removals++;
    jx_leftovers_remove(agent, folder, on_removed, agent);
}

void jx_agent_close(JxAgent *agent, void (*closed)(void *data), void *data)
{
    agent->closed = closed;
    agent->data = data;
    close_if_idle(agent);
}
