#include "workflow/steps/launch.h"

#include "base/environment.h"
#include "base/units.h"
#include "workflow/steps/command_files.h"
#include "workflow/steps/commands.h"
#include "workflow/steps/environment.h"
#include "workflow/steps/rescue.h"

#include <signal.h>
#include <string.h>

/* How a step is stopped: each signal, and the time that it is given to act. */
static const struct {
    int signal;
    gint64 grace_ms;
} ESCALATION[] = {{SIGINT, 7500}, {SIGTERM, 2500}, {SIGKILL, 0}};

typedef struct {
    JxStep *step;
    JxLegState *job;
    JxSession *session;
    char **argv, **env, *folder;
    JxCallback ended;
    void *data;

    JxCommands *commands;
    unsigned signals_sent;
    JxSource *escalation;
    JxRescue *rescue;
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

static void escalate(void *data)
{
    Run *run = data;
    gint64 grace_ms = ESCALATION[run->signals_sent].grace_ms;
    jx_process_signal_all(run->job->process, ESCALATION[run->signals_sent++].signal);
    if (grace_ms)
        jx_after(&run->escalation, grace_ms, escalate, run);
}

static void interrupt(void *data)
{
    Run *run = data;
    if (run->rescue) {
        jx_rescue_abandon(run->rescue);
    } else if (run->step->stop == JX_STOP_FORCE) {
        jx_process_signal_all(run->job->process, SIGKILL);
    } else if (!run->signals_sent) {
        escalate(run);
    }
}

static void on_choice(JxRescueChoice choice, void *data)
{
    Run *run = data;
    JxStep *step = run->step;
    run->rescue = NULL;
    run->job->awaits_user = false;
    step->went_on = choice == JX_RESCUE_GO_ON;
    if (choice == JX_RESCUE_RETRY) {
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

static void record_end(JxStep *step, const JxProcessEnd *end)
{
    const char *memory = end->oom_kills ? "; the container ran out of memory" : "";
    if (end->lost) {
        jx_step_fail(step, end->code, "was lost: %s", end->failure);
    } else if (end->failure) {
        jx_step_fail(step, end->code, "could not start: %s", end->failure);
    } else if (end->signal) {
        g_autofree char *name = jx_format_signal(end->signal);
        jx_step_fail(step, end->code, "was ended by %s%s", name, memory);
    } else if (end->code) {
        jx_step_fail(step, end->code, "failed with exit code %d%s", end->code, memory);
    }
}

static bool wants_rescue(JxStep *step, const JxProcessEnd *end)
{
    bool own_failure = step->stop == JX_STOP_NONE || step->stop == JX_STOP_TIMEOUT;
    return jx_agent_settings(jx_step_site(step)->agent)->shell_on_failure && step->fault.reason &&
           own_failure && !end->lost && !step->sequence->halted &&
           step->sequence->job->top->status != JX_LEG_CANCELLED && !jx_step_is_excused(step);
}

static JxSpawn spawn_of(const Run *run)
{
    return (JxSpawn){
        .argv = (const char *const *)run->argv,
        .env = (const char *const *)run->env,
        .folder = run->folder,
    };
}

static void on_ended(const JxProcessEnd *end, void *data)
{
    Run *run = data;
    JxStep *step = run->step;
    /* What a shell starts in the background ignores SIGINT, and outlives the shell. */
    if (step->stop)
        jx_process_signal_all(run->job->process, SIGKILL);
    run->job->process = NULL;
    jx_source_clear(&run->escalation);
    jx_source_clear(&step->timeout);
    jx_commands_finish(g_steal_pointer(&run->commands));
    if (!step->stop)
        record_end(step, end);

    JxSpawn failed = spawn_of(run);
    run->job->awaits_user = wants_rescue(step, end);
    if (run->job->awaits_user)
        run->rescue = jx_rescue_start(step, run->session, &failed, on_choice, run);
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
    static const JxProcessEvents events = {on_output, on_ended, on_round_ended};
    if (!jx_command_files_create(run->step, error))
        return false;
    run->commands = jx_commands_new(run->step);
    run->signals_sent = 0;
    JxSpawn process = spawn_of(run);
    run->job->process = jx_process_spawn(run->session, &process, &events, run);
    if (run->job->paused)
        jx_process_pause(run->job->process, true);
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
        launch->session ? json_incref(launch->variables) : jx_step_site_variables(step);
    Run *run = g_new(Run, 1);
    *run = (Run){
        .step = step,
        .job = step->sequence->job,
        .session = launch->session ? launch->session : jx_step_site(step)->session,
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
