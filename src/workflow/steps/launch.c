#include "workflow/steps/launch.h"

#include "base/environment.h"
#include "workflow/steps/command_files.h"
#include "workflow/steps/commands.h"
#include "workflow/steps/debug_shell.h"
#include "workflow/steps/step_variables.h"

#include <signal.h>
#include <string.h>

typedef struct {
    JxStep *step;
    JxLegState *job;
    JxSandbox *sandbox;
    char **argv, **env, *folder;
    JxCallback ended;
    void *data;

    JxCommands *commands;
    JxDebugShell *debug_shell;
} Run;

static bool spawn(Run *run, GError **error);

static void run_free(Run *run)
{
    g_strfreev(run->argv);
    g_strfreev(run->env);
    g_free(run->folder);
    g_free(run);
}

static void finish(Run *run)
{
    run->step->interrupt = NULL;
    jx_command_files_apply(run->step);
    if (run->ended)
        run->ended(run->data);
    else
        jx_step_end(run->step, NULL);
    run_free(run);
}

static void interrupt(void *data)
{
    Run *run = data;
    if (run->debug_shell)
        jx_debug_shell_abandon(run->debug_shell);
    else
        jx_execution_stop(run->job->execution, run->step->stop == JX_STOP_FORCE ? SIGKILL : 0);
}

static void on_choice(JxDebugShellChoice choice, void *data)
{
    Run *run = data;
    JxStep *step = run->step;
    run->debug_shell = NULL;
    run->job->awaits_user = false;
    step->went_on = choice == JX_CHOICE_GO_ON;
    if (choice == JX_CHOICE_RETRY) {
        jx_log_line(run->job->site->log, "--- Step %s, again: %s", step->number, step->name);
        jx_command_files_discard(step);
        json_object_clear(step->outputs);
        jx_step_reset(step);
        g_autoptr(GError) error = NULL;
        if (spawn(run, &error))
            return;
        jx_step_fail(step, 1, "failed: %s", error->message);
    }
    finish(run);
}

static void record_verdict(const Run *run, const JxVerdict *verdict)
{
    JxStep *step = run->step;
    const JxJobSite *site = run->job->site;
    if (verdict->grace_notice)
        jx_log_notice(site->log, "%s", verdict->grace_notice);
    /* The step's own time-out has set `stop`, so this was the job's. */
    if (verdict->stopped_by == JX_STOPPED_BY_TIME_LIMIT && !step->stop)
        step->stop = JX_STOP_CANCEL;
    if (verdict->exit_code && !step->stop)
        jx_step_fail(step, verdict->exit_code, "failed with exit code %d%s%s", verdict->exit_code,
                     verdict->reason ? ": " : "", verdict->reason ? verdict->reason : "");
    if (run->sandbox == site->sandbox && step->fault.reason &&
        (verdict->lost || verdict->stopped_by == JX_STOPPED_BY_OUTSIDER))
        jx_fault_record(&run->job->lasting_fault, step->fault.exit_code, step->fault.reason);
}

static bool wants_debug_shell(JxStep *step, const JxVerdict *verdict)
{
    bool own_failure = step->stop == JX_STOP_NONE || step->stop == JX_STOP_TIMEOUT;
    return jx_agent_settings(jx_step_site(step)->agent)->shell_on_failure && step->fault.reason &&
           own_failure && !verdict->lost && !step->sequence->halted &&
           step->sequence->job->top->status != JX_STATUS_CANCELLED && !jx_step_is_excused(step);
}

static JxSpawn spawn_of(const Run *run)
{
    return (JxSpawn){
        .argv = (const char *const *)run->argv,
        .env = (const char *const *)run->env,
        .folder = run->folder,
    };
}

static void on_ended(JxVerdict ended, void *data)
{
    Run *run = data;
    JxStep *step = run->step;
    g_auto(JxVerdict) verdict = ended;
    run->job->execution = NULL;
    jx_time_limit_reset(&step->timeout);
    jx_commands_finish(g_steal_pointer(&run->commands));
    record_verdict(run, &verdict);

    JxSpawn failed = spawn_of(run);
    run->job->awaits_user = wants_debug_shell(step, &verdict);
    if (run->job->awaits_user)
        run->debug_shell =
            jx_debug_shell_start(step, run->sandbox->session, &failed, on_choice, run);
    else
        finish(run);
}

static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    const Run *run = data;
    jx_commands_write(run->commands, stream, bytes, length);
}

static void on_round_ended(void *data)
{
    const Run *run = data;
    jx_commands_end_round(run->commands);
}

static bool spawn(Run *run, GError **error)
{
    static const JxExecutionEvents events = {on_output, on_round_ended, on_ended};
    if (!jx_command_files_create(run->step, error))
        return false;
    run->commands = jx_commands_new(run->step);
    /* As on GitHub, a step is stopped with SIGINT and then with SIGTERM. */
    const JxSpec *container = run->sandbox->request.spec;
    JxExecutionRules rules = {"the step", &run->step->timeout, SIGINT,
                              container && jx_spec_given(container, "stop-timeout")
                                  ? container->stop_timeout_ms
                                  : jx_agent_settings(run->job->site->agent)->stop_timeout_ms,
                              SIGTERM};
    JxSpawn process = spawn_of(run);
    run->job->execution = jx_execution_start(run->sandbox, &process, &rules, &events, run);
    jx_execution_pause(run->job->execution, run->job->paused);
    run->step->interrupt = interrupt;
    run->step->work = run;
    return true;
}

/* The kernel's own refusal does not say which one it is. */
static bool check_lengths(char **env, GError **error)
{
    for (; *env; env++) {
        if (strlen(*env) > JX_LONGEST_VARIABLE)
            return jx_fail(error, JX_ERROR_INVALID,
                           "the variable %.*s is over 128 KiB, which Linux cannot pass; put its "
                           "value in a file",
                           (int)strcspn(*env, "="), *env);
    }
    return true;
}

bool jx_launch(JxStep *step, const JxLaunch *launch, GError **error)
{
    json_auto_t *variables =
        launch->sandbox ? json_incref(launch->variables) : jx_step_site_variables(step);
    Run *run = g_new(Run, 1);
    *run = (Run){
        .step = step,
        .job = step->sequence->job,
        .sandbox = launch->sandbox ? launch->sandbox : jx_step_site(step)->sandbox,
        .argv = g_strdupv((char **)launch->argv),
        .env = jx_variables_list(variables),
        .folder = g_strdup(launch->folder),
        .ended = launch->ended,
        .data = launch->data,
    };
    if (check_lengths(run->env, error) && spawn(run, error))
        return true;
    run_free(run);
    return false;
}
