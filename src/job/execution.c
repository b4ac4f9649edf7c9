#include "job/execution.h"

#include "sandbox/pool.h"
#include "spec/image_config.h"

#include <signal.h>
#include <unistd.h>

typedef enum {
    RUNNING,
    STOPPING,
    GRACE_RAN_OUT,
    KILLED, /* on request */
} State;

struct JxExecution {
    JxSandbox *sandbox;
    JxSandboxProcess process;
    JxExecutionRules rules;
    JxExecutionEvents events;
    void *data;
    State state;
    JxSource *second_signal, *grace;
};

static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    const JxExecution *execution = data;
    execution->events.output(stream, bytes, length, execution->data);
}

static void on_round_ended(void *data)
{
    const JxExecution *execution = data;
    execution->events.round_ended(execution->data);
}

static void on_ended(const JxProcessEnd *end, void *data)
{
    g_autofree JxExecution *execution = data;
    JxProcessEnd known = *end;
    known.grace_ran_out |= execution->state == GRACE_RAN_OUT && (end->stopped_by || end->lost);
    if (end->lost && execution->state != RUNNING)
        known.stopped_by = JX_STOPPED_BY_CALLER;
    execution->state = KILLED;
    jx_source_clear(&execution->second_signal);
    jx_source_clear(&execution->grace);
    /* The sandbox has a timer for the same limit. If that fired first, fire ours now, so that the
     * job or step learns that it has timed out. */
    if (end->stopped_by == JX_STOPPED_BY_TIME_LIMIT)
        jx_time_limit_check(execution->rules.limit);
    execution->events.ended(jx_verdict_of(&known, execution->rules.subject,
                                          execution->sandbox->settings, execution->rules.grace_ms),
                            execution->data);
}

JxExecution *jx_execution_start(JxSandbox *sandbox, const JxSpawn *spawn,
                                const JxExecutionRules *rules, const JxExecutionEvents *events,
                                void *data)
{
    JxExecution *execution = g_new(JxExecution, 1);
    *execution = (JxExecution){sandbox, .rules = *rules, .events = *events, .data = data};
    JxSpawn limited = *spawn;
    limited.timeout_ms = jx_time_limit_left(rules->limit);
    limited.on_timeout = (JxStopMessage){rules->stop_signal, .grace_ms = rules->grace_ms};
    JxProcessEvents own = {on_output, on_ended, events->round_ended ? on_round_ended : NULL};
    execution->process = jx_sandbox_spawn(sandbox, &limited, &own, execution);
    return execution;
}

JxExecution *jx_execution_start_command(JxSandbox *sandbox, const JxSpec *spec, JxTimeLimit *limit,
                                        const JxExecutionEvents *events, void *data)
{
    bool is_shared = sandbox->request.use == JX_USE_MANY;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (sandbox->variables)
        g_strv_builder_addv(builder, (const char **)sandbox->variables);
    if (is_shared)
        jx_pool_add_variables(spec, builder);
    for (guint i = 0; i < spec->secrets->len; i++)
        g_strv_builder_add(builder, spec->secrets->pdata[i]);
    g_auto(GStrv) variables = g_strv_builder_end(builder);
    g_auto(GStrv) argv = jx_image_command(sandbox->image, spec->request);
    JxSpawn spawn = {
        .argv = (const char *const *)argv,
        .env = (const char *const *)variables,
        .folder = sandbox->folder,
        .has_input = spec->interactive,
        .input_fd = STDIN_FILENO,
        .tty = spec->tty,
        .window = spec->window,
        .merge_output = spec->merge_output,
        .main = true,
        .last = !is_shared,
        .has_output_file = spec->has_output_file,
    };
    JxExecutionRules rules = {"the job", limit, jx_image_stop_signal(sandbox->image, spec->request),
                              spec->stop_timeout_ms};
    return jx_execution_start(sandbox, &spawn, &rules, events, data);
}

static void send_stop(const JxExecution *execution, int signal)
{
    execution->sandbox->was_stopped = true;
    if (execution->process.ops->stop)
        execution->process.ops->stop(execution->process.self, signal, execution->rules.grace_ms);
}

static void send_second_signal(void *data)
{
    const JxExecution *execution = data;
    send_stop(execution, execution->rules.second_signal);
}

static void on_grace_over(void *data)
{
    JxExecution *execution = data;
    execution->state = GRACE_RAN_OUT;
    send_stop(execution, SIGKILL);
}

void jx_execution_stop(JxExecution *execution, int signal)
{
    const JxExecutionRules *rules = &execution->rules;
    if (signal == SIGKILL && execution->state <= STOPPING) {
        execution->state = KILLED;
        jx_source_clear(&execution->second_signal);
        jx_source_clear(&execution->grace);
        send_stop(execution, SIGKILL);
    } else if (execution->state == RUNNING) {
        execution->state = STOPPING;
        if (rules->second_signal)
            jx_after(&execution->second_signal, rules->grace_ms * 3 / 4, send_second_signal,
                     execution);
        jx_after(&execution->grace, rules->grace_ms, on_grace_over, execution);
        send_stop(execution, signal ? signal : rules->stop_signal);
    }
}

void jx_execution_signal(JxExecution *execution, int signal)
{
    if (execution->process.ops->signal)
        execution->process.ops->signal(execution->process.self, signal);
}

void jx_execution_pause(JxExecution *execution, bool paused)
{
    if (execution->process.ops->pause)
        execution->process.ops->pause(execution->process.self, paused);
}

void jx_execution_resize(JxExecution *execution, JxWindow window)
{
    if (execution->process.ops->resize)
        execution->process.ops->resize(execution->process.self, window);
}

gint64 jx_execution_heard_until(const JxExecution *execution)
{
    const JxSandboxProcess *process = &execution->process;
    return process->ops->heard_until ? process->ops->heard_until(process->self) : jx_now();
}
