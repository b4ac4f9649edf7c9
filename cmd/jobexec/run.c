#include "run.h"

#include "command.h"
#include "console.h"
#include "submit.h"

#include "base/loop.h"
#include "base/program.h"
#include "base/text.h"
#include "cards/need.h"
#include "docker/pull_view.h"
#include "job/job.h"
#include "keeper/all_targets.h"
#include "spec/finish.h"
#include "spec/parse.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    /* An engine that hangs must not keep a cancelled client. Its exit is safe at any moment. */
    CLEAN_UP_MS = 15000,
    KILLED_CLEAN_UP_MS = 6000,
};

typedef struct {
    JxConsole *console;
    JxCommandRecord *record;
    JxPullView *pulls;
    JxRawMode *raw_mode;
    JxJob *job;
    JxSource *escape;
    bool is_hurried; /* by a second cancel */
    bool quiet, wants_raw_mode, pulling;
    gint64 grace_ms;
    int cancel_signal;
    int exit_code;
    char *reason;
    bool is_on_cluster;
    bool cancelled_by_command, cancelled, stopped, done;
} Run;

static void escape(void *data);

static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    const Run *run = data;
    jx_console_write(run->console, stream, bytes, length);
}

static bool may_show(const char *text)
{
    g_autofree char *safe = jx_safe_message(text);
    return g_str_equal(safe, text);
}

static void on_notice(const char *notice, void *data)
{
    Run *run = data;
    g_autofree char *text = jx_safe_message(notice);
    /* Results that are still coming back report their progress. */
    if (run->escape && !run->is_hurried)
        jx_after(&run->escape, run->grace_ms + CLEAN_UP_MS, escape, run);
    jx_command_record_notice(run->record, NULL, text);
    if (run->pulling)
        jx_pull_view_notice(run->pulls, text);
    else
        jx_console_notice(run->console, text);
}

static void on_phase(JxPhase phase, void *data)
{
    Run *run = data;
    g_clear_pointer(&run->raw_mode, jx_raw_mode_free);
    if (phase == JX_PHASE_RUNNING && run->wants_raw_mode)
        run->raw_mode = jx_raw_mode_new(STDIN_FILENO);
    if (phase == JX_PHASE_RUNNING)
        jx_command_record_running(run->record, NULL);
    if (phase == JX_PHASE_PULLING)
        jx_command_record_notice(run->record, NULL, "pulling its image");
    if (phase == JX_PHASE_WAITING && run->is_on_cluster)
        jx_command_record_notice(run->record, NULL, "waiting for a node");
}

static void on_devices(const char *const *names, void *data)
{
    const Run *run = data;
    jx_command_record_devices(run->record, NULL, names);
    jx_command_record_note_commit(run->record);
}

static void on_image(const char *id, void *data)
{
    jx_command_record_image(((Run *)data)->record, NULL, id);
}

static void on_pull(const JxPullProgress *progress, void *data)
{
    Run *run = data;
    if (run->quiet)
        return;
    if (!run->pulls)
        run->pulls = jx_pull_view_new(jx_console_sink(run->console, JX_STDERR), STDERR_FILENO);
    run->pulling = progress->stage == JX_PULL_STARTED || progress->stage == JX_PULL_MOVED;
    JxPullProgress shown = *progress;
    shown.image = may_show(progress->image) ? progress->image : "***";
    jx_pull_view_update(run->pulls, &shown);
}

static void on_done(const JxJobResult *result, void *data)
{
    Run *run = data;
    run->job = NULL;
    g_clear_pointer(&run->raw_mode, jx_raw_mode_free);
    g_clear_pointer(&run->pulls, jx_pull_view_free);
    run->exit_code = result->exit_code;
    run->stopped = result->cancelled || result->timed_out || run->cancel_signal;
    run->done = true;
    run->cancelled = result->cancelled;
    const char *reason =
        result->cancelled && run->cancelled_by_command ? JX_CANCELLED_BY_USER : result->reason;
    run->reason = reason ? jx_safe_message(reason) : NULL;
    /* The job's name holds its image and its command, and so all the words that may be a secret. */
    if (reason && !may_show(reason))
        jx_command_record_rename(run->record, "***");
    /* As in any pipeline, a reader that leaves needs no comment. */
    if (result->cancelled && run->cancel_signal == SIGPIPE)
        return;
    if (run->reason)
        jx_console_notice(run->console, run->reason);
    g_autofree char *plain = g_strdup_printf("the job failed with exit code %d", result->exit_code);
    if (result->exit_code && !result->cancelled)
        jx_console_annotate(run->console, run->reason ? run->reason : plain);
}

static JxJobState state_of(const Run *run, int exit_code)
{
    if (!exit_code)
        return JX_STATE_SUCCESS;
    /* A job that was stopped because its output could not be written has failed. */
    bool is_cancelled = !run->done || (run->cancelled && exit_code > JX_EXIT_SIGNAL);
    return is_cancelled ? JX_STATE_CANCELLED : JX_STATE_FAILURE;
}

static void escape(void *data)
{
    Run *run = data;
    jx_raw_mode_free(run->raw_mode);
    jx_console_notice(run->console,
                      "the engine does not answer; leaving the clean-up to the keeper");
    int code = run->done ? run->exit_code : JX_EXIT_SIGNAL + run->cancel_signal;
    jx_command_record_give_up(run->record, state_of(run, code), code);
    _exit(code);
}

static void on_cancel(int signal, void *data)
{
    Run *run = data;
    run->is_hurried = run->cancel_signal || !run->job;
    if (run->is_hurried)
        jx_after(&run->escape, KILLED_CLEAN_UP_MS, escape, run);
    else
        jx_after(&run->escape, run->grace_ms + CLEAN_UP_MS, escape, run);
    if (!run->cancel_signal)
        run->cancel_signal = signal;
    if (run->job)
        jx_job_cancel(run->job, signal);
}

static void on_cancel_command(const char *job, void *data)
{
    Run *run = data;
    run->cancelled_by_command = true;
    if (run->job)
        on_cancel(SIGTERM, run);
}

static void on_pause(bool paused, void *data)
{
    const Run *run = data;
    if (run->job)
        jx_job_pause(run->job, paused);
}

static void on_signal(int signal, void *data)
{
    const Run *run = data;
    if (run->job && signal == SIGWINCH)
        jx_job_resize(run->job, jx_terminal_own_window());
    else if (run->job)
        jx_job_signal(run->job, signal);
}

/* The job's name in `jobexec jobs`: --name, or else its image and its command. */
static char *name_of(const JxSpec *spec, JxMasker *masker)
{
    g_autoptr(GString) name = g_string_new(spec->name ? spec->name : spec->image);
    g_auto(GStrv) words = jx_json_to_strv(spec->name ? NULL : jx_json_at(spec->request, "Cmd"));
    for (char **word = words; *word; word++) {
        /* Quotes would change a secret, so each word is masked first. */
        g_autofree char *masked = jx_masker_apply(masker, *word);
        jx_append_shell_word(name, masked);
    }
    return name->len ? jx_masker_apply(masker, name->str) : g_strdup("reservation");
}

static int run_job(JxTargets *targets, JxSpec *given, GError **error)
{
    g_autoptr(JxSpec) spec = given;
    Run run = {.quiet = spec->quiet,
               .wants_raw_mode = spec->tty && spec->interactive && !spec->detach,
               .grace_ms = spec->stop_timeout_ms,
               .is_on_cluster = spec->cluster.context != NULL};
    g_autoptr(JxMasker) masker = jx_masker_new();
    jx_job_mask_secrets(spec, masker);
    jx_mask_unsure_words(masker);
    g_autofree char *name = name_of(spec, masker);
    JxCommandStart start = {
        .command = spec->on_host ? "lease" : "run", name, on_cancel_command, &run};
    if (!jx_begin_command(targets, start, error))
        return JX_EXIT_FAILURE;
    run.record = targets->command;
    /* A job that may wait for cards sees the files as they are when it gets them. */
    JxCardRequest cards = jx_spec_card_request(spec);
    g_auto(JxNeed) need = {0};
    if (run.is_on_cluster || !jx_need_read(&cards, &need)) {
        jx_command_record_accept(run.record);
        jx_command_record_note_commit(run.record);
    }
    run.console = jx_console_new(&(JxConsoleEvents){on_cancel, on_pause, on_signal}, &run);
    spec->merge_output = jx_console_is_merged(run.console);
    if (isatty(STDOUT_FILENO) || isatty(STDIN_FILENO))
        spec->window = jx_terminal_own_window();
    for (guint i = 0; i < spec->notices->len; i++)
        on_notice(spec->notices->pdata[i], &run);

    JxObserver observer = {on_output, on_notice, on_phase, on_devices, on_pull, on_image};
    run.job = jx_job_start(targets, g_steal_pointer(&spec), masker, &observer, on_done, &run);
    jx_loop_run_until(&run.done);

    bool is_drained = false;
    jx_targets_drain(targets, jx_set_flag, &is_drained);
    jx_loop_run_until(&is_drained);
    jx_source_clear(&run.escape);
    int code = jx_console_finish(run.console, run.exit_code, run.stopped);
    jx_command_record_end(run.record, NULL, state_of(&run, code), code,
                          code == run.exit_code ? run.reason : "its output could not be written");
    jx_command_record_close(g_steal_pointer(&targets->command));
    g_free(run.reason);
    return code;
}

static int print_request(JxTargets *targets, const JxSpec *spec, GError **error)
{
    json_auto_t *request = jx_targets_preview(targets, spec, error);
    if (!request)
        return JX_EXIT_FAILURE;
    for (guint i = 0; i < spec->notices->len; i++)
        g_printerr("jobexec: %s\n", (char *)spec->notices->pdata[i]);
    g_autoptr(JxMasker) masker = jx_masker_new();
    jx_job_mask_secrets(spec, masker);
    jx_masker_apply_json(masker, request);
    g_autofree char *text = jx_json_dump(request, JSON_INDENT(2));
    if (puts(text) < 0 || fflush(stdout) != 0) {
        jx_fail_errno(error, "cannot write the request");
        return JX_EXIT_FAILURE;
    }
    return 0;
}

int jx_run_in_foreground(JxSpec *given, GError **error)
{
    g_autoptr(JxSpec) spec = given;
    /* A script that calls us as `docker` may go on with `docker rmi`. */
    g_autoptr(JxTargets) targets = jx_all_targets(
        &(JxTargetSettings){JX_OWN_PROGRAM, !g_str_equal(program_invocation_short_name, "docker")});
    if (spec->dry_run)
        return print_request(targets, spec, error);
    if (spec->interactive && jx_is_submitted()) {
        jx_fail(error, JX_ERROR_INVALID, "-i: a submitted job has no input; leave it out");
        return JX_EXIT_FAILURE;
    }
    if (spec->interactive && !spec->detach && !jx_check_input(spec->tty, error))
        return JX_EXIT_FAILURE;
    if (!jx_targets_check(targets, spec, error) ||
        !jx_targets_connect(targets, jx_target_of(spec), spec, error))
        return JX_EXIT_FAILURE;
    return run_job(targets, g_steal_pointer(&spec), error);
}

static int run(const JxArguments *arguments, GError **error)
{
    g_autoptr(JxSpec) spec = jx_spec_new();
    if (!jx_spec_set_options(spec, arguments->job_options, error) ||
        !jx_spec_set_operands(spec, (const char *const *)arguments->operands, error) ||
        !jx_spec_finish(spec, error))
        return JX_EXIT_FAILURE;
    return jx_run_in_foreground(g_steal_pointer(&spec), error);
}

const JxCommand jx_command_run = {
    .name = "run",
    .summary = "Run one job in a container",
    .usage = "run [OPTIONS] --image IMAGE [--] [COMMAND...]\n"
             "run [OPTIONS] IMAGE [COMMAND...]",
    .description = "The first form mounts the current directory at /workspace and starts there. "
                   "The second is docker run's, and mounts only what it is told. The job ends "
                   "with its caller, and its container is removed unless it has --keep, or a "
                   "--name, --cidfile or -d and no --rm. The exit code is the job's; 124 after a "
                   "time-out; 125 when jobexec or the engine failed; 128+N after signal N.",
    .example = "jobexec run --accel habana:2 --timeout 2h --image trainer:1.17 -- make test\n"
               "jobexec run --rm -it -v \"$PWD\":/src -w /src debian:12 bash",
    .job_options = JX_ALL_JOB_OPTIONS,
    .flags_end_at_operand = true,
    .run = run,
};
