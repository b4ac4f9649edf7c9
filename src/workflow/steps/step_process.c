#include "workflow/steps/step_process.h"

#include "base/environment.h"
#include "workflow/steps/command_files.h"
#include "workflow/steps/debug_shell.h"
#include "workflow/steps/step_output.h"
#include "workflow/steps/step_variables.h"

#include <signal.h>
#include <string.h>

typedef struct {
    JxStep *step;
    JxRunningJob *job;
    JxSandbox *sandbox;
    const JxPathMap *mounts;
    char **argv, **env, *folder;
    JxCallback ended;
    void *data;

    JxStepOutput *output;
    JxDebugShell *debug_shell;
} Process;

static bool spawn(Process *process, GError **error);

static void process_free(Process *process)
{
    g_strfreev(process->argv);
    g_strfreev(process->env);
    g_free(process->folder);
    g_free(process);
}

static void apply_files(const GError *error, void *data)
{
    Process *process = data;
    if (error && !process->step->failure.reason && !process->step->stop)
        jx_step_fail(process->step, JX_EXIT_FAILURE, "failed: %s", error->message);
    jx_command_files_apply(process->step);
    if (process->ended)
        process->ended(process->data);
    else
        jx_step_end(process->step, NULL);
    process_free(process);
}

static void finish(Process *process)
{
    process->step->interrupt = NULL;
    if (process->job->is_in_pod)
        jx_command_files_bring(process->step, apply_files, process);
    else
        apply_files(NULL, process);
}

static void interrupt(void *data)
{
    Process *process = data;
    if (process->debug_shell)
        jx_debug_shell_abandon(process->debug_shell);
    else
        jx_execution_stop(process->job->execution,
                          process->step->stop == JX_STOP_FORCE ? SIGKILL : 0);
}

static void on_choice(JxDebugShellChoice choice, void *data)
{
    Process *process = data;
    JxStep *step = process->step;
    process->debug_shell = NULL;
    process->job->is_in_debug_shell = false;
    step->is_passed_over = choice == JX_CHOICE_GO_ON;
    if (choice == JX_CHOICE_RETRY) {
        jx_job_log_line(process->job->log, "--- Step %s, again: %s", step->number, step->name);
        jx_command_files_discard(step);
        json_object_clear(step->outputs);
        g_clear_pointer(&step->failure.reason, g_free);
        step->stop = JX_STOP_NONE;
        jx_step_start_timeout(step);
        g_autoptr(GError) error = NULL;
        if (spawn(process, &error))
            return;
        jx_step_fail(step, 1, "failed: %s", error->message);
    }
    finish(process);
}

static void record_verdict(const Process *process, const JxVerdict *verdict)
{
    JxStep *step = process->step;
    JxRunningJob *job = process->job;
    if (verdict->grace_notice)
        jx_job_log_notice(job->log, "%s", verdict->grace_notice);
    /* The step's own time-out has set `stop`, so this was the job's. */
    if (verdict->stopped_by == JX_STOPPED_BY_TIME_LIMIT && !step->stop)
        step->stop = JX_STOP_CANCEL;
    if (verdict->exit_code && !step->stop)
        jx_step_fail(step, verdict->exit_code, "failed with exit code %d%s%s", verdict->exit_code,
                     verdict->reason ? ": " : "", verdict->reason ? verdict->reason : "");
    if (process->sandbox == job->sandbox && step->failure.reason &&
        (verdict->lost || verdict->stopped_by == JX_STOPPED_BY_OUTSIDER))
        jx_failure_record(&process->job->lasting_failure, step->failure.exit_code,
                          step->failure.reason);
}

static bool wants_debug_shell(JxStep *step, const JxVerdict *verdict)
{
    bool own_failure = step->stop == JX_STOP_NONE || step->stop == JX_STOP_TIMEOUT;
    if (!step->job->settings->shell_on_failure || !step->failure.reason || !own_failure ||
        verdict->lost || step->sequence->is_halted || jx_step_scope(step).cancelled)
        return false;
    while (step && !jx_step_continues_on_error(step, NULL))
        step = step->sequence->caller;
    return !step;
}

static JxSpawn spawn_of(const Process *process)
{
    return (JxSpawn){
        .argv = (const char *const *)process->argv,
        .env = (const char *const *)process->env,
        .folder = process->folder,
    };
}

static void on_ended(JxVerdict ended, void *data)
{
    Process *process = data;
    JxStep *step = process->step;
    g_auto(JxVerdict) verdict = ended;
    process->job->execution = NULL;
    jx_time_limit_reset(&step->timeout);
    jx_step_output_finish(g_steal_pointer(&process->output));
    record_verdict(process, &verdict);

    JxSpawn failed = spawn_of(process);
    process->job->is_in_debug_shell = wants_debug_shell(step, &verdict);
    if (process->job->is_in_debug_shell)
        process->debug_shell =
            jx_debug_shell_start(step, process->sandbox->session, &failed, on_choice, process);
    else
        finish(process);
}

static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    const Process *process = data;
    jx_step_output_write(process->output, stream, bytes, length);
}

static void on_round_ended(void *data)
{
    const Process *process = data;
    jx_step_output_end_round(process->output);
}

static bool spawn(Process *process, GError **error)
{
    static const JxExecutionEvents events = {on_output, on_round_ended, on_ended};
    if (!jx_command_files_create(process->step, error))
        return false;
    process->output = jx_step_output_new(process->step, process->mounts);
    /* As on GitHub, a step is stopped with SIGINT and then with SIGTERM. */
    const JxSpec *container = process->sandbox->request.spec;
    JxExecutionRules rules = {"the step", &process->step->timeout, SIGINT,
                              container && jx_spec_given(container, "stop-timeout")
                                  ? container->stop_timeout_ms
                                  : process->job->settings->stop_timeout_ms,
                              SIGTERM};
    JxSpawn command = spawn_of(process);
    process->job->execution =
        jx_execution_start(process->sandbox, &command, &rules, &events, process);
    jx_execution_pause(process->job->execution, process->job->is_paused);
    process->step->interrupt = interrupt;
    process->step->work = process;
    return true;
}

/* As JxSpawn.env wants them. */
static char **list_variables(json_t *variables)
{
    char **list = g_new0(char *, json_object_size(variables) + 1);
    char **next = list;
    const char *name;
    json_t *value;
    json_object_foreach(variables, name, value) {
        g_autofree char *text = json_is_null(value) ? NULL : jx_expr_to_string(value);
        *next++ = text ? g_strconcat(name, "=", text, NULL) : g_strdup(name);
    }
    return list;
}

/* The kernel's own refusal does not name the variable. */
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

static void on_action_sent(void *data)
{
    Process *process = data;
    JxStep *step = process->step;
    g_autoptr(GError) error = NULL;
    const GError *files_error = process->sandbox->files_error;
    if (!step->stop && !files_error && spawn(process, &error))
        return;
    process_free(process);
    jx_step_end(step, files_error ? files_error : error);
}

bool jx_step_process_start(JxStep *step, const JxStepProcess *given, GError **error)
{
    json_auto_t *variables =
        given->sandbox ? json_incref(given->variables) : jx_step_sandbox_variables(step);
    Process *process = g_new(Process, 1);
    *process = (Process){
        .step = step,
        .job = step->job,
        .sandbox = given->sandbox ? given->sandbox : step->job->sandbox,
        .argv = g_strdupv((char **)given->argv),
        .env = list_variables(variables),
        .mounts = given->mounts,
        .folder = g_strdup(given->folder),
        .ended = given->ended,
        .data = given->data,
    };
    bool fits = check_lengths(process->env, error);
    /* An action is loaded on this machine, and a pod has yet to get it. */
    if (fits && step->uses && step->job->is_in_pod) {
        step->interrupt = NULL;
        jx_sandbox_assign_files(process->sandbox, JX_OWNED_BY_SANDBOX, on_action_sent, process);
        return true;
    }
    if (fits && spawn(process, error))
        return true;
    process_free(process);
    return false;
}
