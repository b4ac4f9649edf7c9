#include "plan.h"

#include "submit.h"

#include "base/loop.h"
#include "base/units.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_LIMIT = 100000,
    /* An engine that hangs must not keep a run that was told twice to end. */
    KILLED_CLEAN_UP_MS = 20000,
};

typedef struct {
    JxRunner *runner;
    JxCommandRecord *record;
    bool done;
    int exit_code;
    int first_signal;
    JxSource *give_up;
} Run;

rlim_t jx_allow_many_descriptors(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return limit.rlim_cur;
}

static void give_up(void *data)
{
    const Run *run = data;
    fputs("jobexec: the clean-up does not end; leaving it to the keeper\n", stderr);
    jx_command_record_give_up(run->record, JX_STATE_CANCELLED, JX_EXIT_SIGNAL + run->first_signal);
    _exit(JX_EXIT_SIGNAL + run->first_signal);
}

static void cancel(Run *run, int number, const char *reason)
{
    if (run->first_signal && number != SIGHUP && !run->give_up)
        jx_after(&run->give_up, KILLED_CLEAN_UP_MS, give_up, run);
    run->first_signal = run->first_signal ? run->first_signal : number;
    jx_runner_cancel(run->runner, number, reason);
}

static void on_signal(int number, void *run)
{
    g_autofree char *name = jx_format_signal(number);
    g_autofree char *reason = g_strconcat("the run was cancelled by ", name, NULL);
    cancel(run, number, reason);
}

static void on_cancel_command(const char *job, void *data)
{
    Run *run = data;
    if (job)
        jx_runner_cancel_job(run->runner, job);
    else
        cancel(run, SIGTERM, "the run was " JX_CANCELLED_BY_USER);
}

static void on_done(int exit_code, void *data)
{
    Run *run = data;
    run->exit_code = exit_code;
    run->done = true;
}

static bool read_flags(const JxArguments *arguments, JxRunSettings *settings, GError **error)
{
    const char *jobs = jx_arguments_value(arguments, "jobs");
    guint64 limit = 0;
    if (jobs && !g_ascii_string_to_unsigned(jobs, 10, 1, MAX_LIMIT, &limit, NULL))
        return jx_fail(error, JX_ERROR_INVALID, "-j: '%s' is not a number of jobs from 1 to %d",
                       jobs, MAX_LIMIT);
    settings->limit = (guint)limit;
    settings->out = jx_arguments_value(arguments, "out");
    settings->resume = jx_arguments_switch(arguments, "resume");
    settings->dry_run = jx_arguments_switch(arguments, "dry-run");
    return !settings->out || *settings->out ||
           jx_fail(error, JX_ERROR_INVALID, "--out: the folder's name is empty");
}

int jx_run_plan(const char *command, const JxArguments *arguments, JxTargets *targets,
                JxRunSettings settings, GError **error)
{
    g_autofree const char **selected = jx_arguments_values(arguments, "job");
    settings.selected = selected;
    Run run = {0};
    g_autofree char *name = jx_masker_apply(settings.masker, settings.title);
    JxCommandStart start = {.command = command, name, on_cancel_command, &run};
    if (!read_flags(arguments, &settings, error) ||
        (!settings.dry_run && !jx_begin_command(targets, start, error)))
        return JX_EXIT_FAILURE;
    settings.record = run.record = targets->command;
    run.runner = jx_runner_start(&settings, on_done, &run, error);
    if (!run.runner) {
        g_autofree char *reason = jx_masker_apply(settings.masker, (*error)->message);
        jx_command_record_end(settings.record, NULL, JX_STATE_FAILURE, JX_EXIT_FAILURE, reason);
        jx_command_record_close(g_steal_pointer(&targets->command));
        return JX_EXIT_FAILURE;
    }
    /* Where the jobs' code is that of the current folder, the first job's answer from git serves
     * the command too. */
    if (settings.code_folder)
        jx_command_record_note_commit(settings.record);

    /* A log that outgrows the limit on file sizes is an error to report, like a full disk. */
    signal(SIGXFSZ, SIG_IGN);
    JxSource *signals = NULL;
    jx_when_signalled(&signals, (const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0}, on_signal,
                      &run);
    jx_loop_run_until(&run.done);
    jx_source_clear(&signals);
    jx_source_clear(&run.give_up);
    jx_command_record_note_commit(settings.record); /* if no job has started */
    jx_command_record_close(g_steal_pointer(&targets->command));
    jx_runner_free(run.runner);
    return run.exit_code;
}
