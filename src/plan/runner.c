/* A run from its beginning to its exit code. */
#include "plan/private.h"

#include "base/text.h"
#include "plan/report.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_JOB_FAILED = 1,
    FRAME_MS = 125,
    /* How long jobs may go on after a cancel, as on GitHub. */
    CANCEL_LIMIT_MS = 5 * 60 * 1000,
    /* How long a cancelled run waits for the reader of its output. */
    DRAIN_LIMIT_MS = 2000,
    /* Larger reports are rewritten less often, so that their upkeep is the same for each job. */
    REPORTS_PAUSE_FACTOR = 30, /* times what writing them took */
    FIRST_REPORTS_MS = 250,
};

char *jx_runner_clean(const JxRunner *runner, const char *text)
{
    g_autofree char *masked = jx_masker_apply(runner->settings.masker, text);
    return jx_printable(masked);
}

void jx_runner_notice(JxRunner *runner, const char *text)
{
    g_autofree char *clean = jx_runner_clean(runner, text);
    g_autofree char *line = g_strdup_printf("jobexec: %s\n", clean);
    jx_display_write(runner->display, JX_STDERR, line, strlen(line));
}

/* Reports */

static JxResult result_of(const JxRunner *runner)
{
    if (runner->faulted)
        return JX_RESULT_FAILURE;
    if (runner->stage == JX_RUN_JOBS)
        return JX_RESULT_CANCELLED;
    return MAX(runner->settings.root->result, JX_RESULT_SUCCESS);
}

static void with_report(JxRunner *runner, void (*use)(JxRunner *runner, const JxReport *report))
{
    g_autofree char *title = jx_runner_clean(runner, runner->settings.title);
    g_autoptr(GPtrArray) jobs = jx_node_leaves(runner->settings.root);
    g_autoptr(GPtrArray) records = g_ptr_array_sized_new(jobs->len);
    g_autoptr(GPtrArray) unfinished = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < jobs->len; i++) {
        const JxNode *job = jobs->pdata[i];
        if (job->task && job->task->ended)
            g_ptr_array_add(records, job->task->record);
        else
            g_ptr_array_add(unfinished, jx_printable(job->id));
    }
    JxReport report = {
        .title = title,
        .result = result_of(runner),
        .finished = runner->stage != JX_RUN_JOBS,
        .started_ms = runner->started_ms,
        .duration_ms = jx_now() - runner->since_ms,
        .records = records,
        .unfinished = unfinished,
        .tally = runner->tally,
    };
    use(runner, &report);
}

static void publish(JxRunner *runner, const JxReport *report)
{
    JxFolder *folder = runner->folder;
    gint64 before = g_get_monotonic_time();
    g_autoptr(GError) error = NULL;
    /* report.json comes last: whoever waits for it finds the others there too. */
    if (!jx_folder_sync(folder, &error) ||
        !jx_folder_publish(folder, JX_REPORT_PAGE, jx_report_write_page, report, &error) ||
        !jx_folder_publish(folder, JX_REPORT_JUNIT, jx_report_write_junit, report, &error) ||
        !jx_folder_publish(folder, JX_REPORT_JSON, jx_report_write_json, report, &error))
        jx_runner_fault(runner, error);
    runner->next_reports_ms =
        jx_now() + (g_get_monotonic_time() - before) * REPORTS_PAUSE_FACTOR / 1000;
}

static void on_reports_due(void *data)
{
    JxRunner *runner = data;
    jx_source_clear(&runner->reports);
    with_report(runner, publish);
}

void jx_runner_reports_changed(JxRunner *runner, bool at_once)
{
    if (!runner->folder)
        return;
    gint64 wait = MAX(runner->next_reports_ms - jx_now(), 0);
    if (wait == 0 && at_once)
        on_reports_due(runner);
    else if (!runner->reports)
        jx_after(&runner->reports, wait, on_reports_due, runner);
}

static void show_table(JxRunner *runner, const JxReport *report)
{
    g_autoptr(GString) text = g_string_new(NULL);
    jx_report_append_table(text, report, jx_display_has_colour(runner->display, JX_STDERR));
    jx_display_write(runner->display, JX_STDERR, text->str, text->len);
    if (runner->folder && !runner->faulted) {
        g_autofree char *page = g_build_filename(runner->settings.out, JX_REPORT_PAGE, NULL);
        g_autofree char *where = g_strconcat("the report is ", page, NULL);
        jx_runner_notice(runner, where);
    }
}

static void on_frame(void *data)
{
    JxRunner *runner = data;
    g_autofree char *view = jx_runner_view(runner, jx_terminal_window(STDERR_FILENO));
    jx_display_set_view(runner->display, view);
    jx_after(&runner->frame, FRAME_MS, on_frame, runner);
}

/* The stages */

static void on_done(void *data)
{
    JxRunner *runner = data;
    bool passed =
        runner->settings.dry_run ? !runner->faulted : result_of(runner) == JX_RESULT_SUCCESS;
    int exit_code = passed ? 0 : EXIT_JOB_FAILED;
    runner->stage = JX_RUN_DONE;
    jx_source_clear(&runner->deadline);
    runner->done(runner->signal ? JX_EXIT_SIGNAL + runner->signal : exit_code, runner->data);
}

void jx_runner_closed(JxRunner *runner)
{
    runner->stage = JX_RUN_DRAINING;
    if (runner->signal)
        jx_after(&runner->deadline, DRAIN_LIMIT_MS, on_done, runner);
    jx_runner_wake(runner);
}

static void close_run(JxRunner *runner)
{
    runner->stage = JX_RUN_CLOSING;
    jx_source_clear(&runner->frame);
    jx_source_clear(&runner->reports);
    jx_source_clear(&runner->deadline);
    jx_display_lend(runner->display, false);
    jx_display_set_view(runner->display, "");
    if (runner->folder)
        with_report(runner, publish);
    with_report(runner, show_table);
    if (runner->settings.front_end->close)
        runner->settings.front_end->close(runner, runner->settings.data);
    else
        jx_runner_closed(runner);
}

static void update_pauses(JxRunner *runner)
{
    if (runner->paused == jx_display_is_full(runner->display))
        return;
    runner->paused = !runner->paused;
    /* A copy, since any job may end in a callback. */
    g_autoptr(GList) tasks = g_list_copy(runner->active.head);
    for (const GList *link = tasks; link; link = link->next) {
        JxTask *task = link->data;
        if (task->activity)
            jx_task_update_pause(task);
    }
}

static void on_turn(void *data)
{
    JxRunner *runner = data;
    if (runner->stage == JX_RUN_JOBS) {
        update_pauses(runner);
        jx_scheduler_advance(runner->scheduler);
        if (jx_task_of(runner, runner->settings.root)->ended)
            close_run(runner);
    } else if (runner->stage == JX_RUN_DRAINING && jx_display_is_empty(runner->display)) {
        on_done(runner);
    }
}

void jx_runner_wake(JxRunner *runner)
{
    if (!runner->turn)
        jx_after(&runner->turn, 0, on_turn, runner);
}

void jx_runner_begin(JxRunner *runner)
{
    jx_scheduler_begin(runner->scheduler);
    jx_runner_wake(runner);
}

void jx_runner_skip(JxRunner *runner, const char *reason)
{
    jx_scheduler_finish(runner->scheduler, runner->settings.root, JX_RESULT_SKIPPED, reason);
    jx_runner_wake(runner);
}

static void on_open(void *data)
{
    JxRunner *runner = data;
    if (jx_display_is_live(runner->display, JX_STDERR))
        jx_after(&runner->frame, FRAME_MS, on_frame, runner);
    jx_runner_wake(runner);
    if (runner->settings.front_end->open)
        runner->settings.front_end->open(runner, runner->settings.data);
    else
        jx_runner_begin(runner);
}

/* Cancels */

static void force(JxRunner *runner, const char *why)
{
    jx_runner_notice(runner, why);
    jx_scheduler_cancel(runner->scheduler, runner->settings.root, true, why);
    jx_runner_wake(runner);
}

static void on_cancel_limit(void *data)
{
    force(data, "five minutes have passed since the cancel: ending all jobs now");
}

static void cancel(JxRunner *runner, const char *reason)
{
    if (runner->cancelled || runner->stage != JX_RUN_JOBS)
        return;
    runner->cancelled = true;
    jx_after(&runner->deadline, CANCEL_LIMIT_MS, on_cancel_limit, runner);
    jx_runner_cancel_node(runner, runner->settings.root, reason);
}

void jx_runner_cancel(JxRunner *runner, int signal, const char *reason)
{
    bool again = signal && runner->signal;
    /* Nobody insists with a hangup: it follows by itself when Ctrl-C ends the calling script. */
    if (again && signal == SIGHUP)
        return;
    if (!runner->signal)
        runner->signal = signal;

    if (runner->stage == JX_RUN_DRAINING ? signal : runner->stage == JX_RUN_CLOSING && again) {
        jx_after(&runner->deadline, 0, on_done, runner);
    } else if (runner->stage == JX_RUN_JOBS && again) {
        force(runner, "a second signal: ending all jobs now");
    } else if (runner->stage == JX_RUN_JOBS) {
        g_autofree char *text =
            g_strconcat(reason, signal ? "; a second signal ends all jobs at once" : "", NULL);
        jx_runner_notice(runner, text);
        cancel(runner, reason);
    }
}

void jx_runner_cancel_node(JxRunner *runner, JxNode *node, const char *reason)
{
    jx_scheduler_cancel(runner->scheduler, node, false, reason);
    jx_runner_wake(runner);
}

void jx_runner_fault(JxRunner *runner, const GError *error)
{
    if (runner->faulted)
        return;
    runner->faulted = true;
    jx_runner_notice(runner, error->message);
    cancel(runner, "the run was cancelled, since its results cannot be written");
}

static void on_drained(void *data)
{
    jx_runner_wake(data);
}

static void on_stream_failed(JxStream stream, int error_number, void *data)
{
    JxRunner *runner = data;
    jx_runner_wake(runner);
    if (error_number != EPIPE) {
        g_autoptr(GError) error =
            g_error_new(JX_ERROR, JX_ERROR_FAILED, "cannot write to %s: %s",
                        stream == JX_STDOUT ? "stdout" : "stderr", g_strerror(error_number));
        jx_runner_fault(runner, error);
    } else if (runner->stage == JX_RUN_JOBS && !runner->signal) {
        runner->signal = SIGPIPE;
        cancel(runner, "the run was cancelled, since the reader of its output left");
    }
}

/* The interface */

JxPool *jx_runner_pool(JxRunner *runner, const char *name, guint capacity)
{
    return jx_scheduler_pool(runner->scheduler, name, capacity);
}

void jx_runner_lend_terminal(JxRunner *runner, bool lent)
{
    jx_display_lend(runner->display, lent);
    jx_runner_wake(runner);
}

static bool open_folder(const JxRunSettings *settings, JxFolder **folder, GError **error)
{
    if (settings->resume && !settings->out)
        return jx_fail(error, JX_ERROR_INVALID,
                       "--resume needs --out DIR: the folder of the run to go on with");
    if (!settings->out || (settings->dry_run && !settings->resume))
        return true;
    JxFolderMode mode = settings->resume ? JX_FOLDER_RESUME : JX_FOLDER_FRESH;
    *folder = jx_folder_open(settings->out, settings->dry_run ? JX_FOLDER_PEEK : mode, error);
    return *folder != NULL;
}

JxRunner *jx_runner_start(const JxRunSettings *settings, void (*done)(int exit_code, void *data),
                          void *data, GError **error)
{
    static const JxDisplayEvents display_events = {on_drained, on_stream_failed};
    static const JxSchedulerEvents scheduler_events = {jx_task_restore, jx_task_start, jx_task_stop,
                                                       jx_task_proceed, jx_task_ended};
    JxFolder *folder = NULL;
    if (!jx_graph_select(settings->root, settings->selected, error) ||
        !open_folder(settings, &folder, error))
        return NULL;

    JxRunner *runner = g_new(JxRunner, 1);
    *runner = (JxRunner){
        .settings = *settings,
        .done = done,
        .data = data,
        .display = jx_display_new(&display_events, runner),
        .folder = folder,
        .tasks = g_ptr_array_new_with_free_func(jx_task_free),
        .fingerprints = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .started_ms = g_get_real_time() / 1000,
        .since_ms = jx_now(),
    };
    if (settings->dry_run) {
        jx_runner_preview(runner);
        jx_runner_closed(runner);
        return runner;
    }
    runner->scheduler =
        jx_scheduler_new(settings->root, settings->limit, &settings->front_end->rules,
                         settings->data, &scheduler_events, runner);
    jx_after(&runner->turn, 0, on_open, runner);
    if (folder)
        jx_after(&runner->reports, FIRST_REPORTS_MS, on_reports_due, runner);
    return runner;
}

void jx_runner_free(JxRunner *runner)
{
    if (!runner)
        return;
    jx_source_clear(&runner->turn);
    jx_source_clear(&runner->frame);
    jx_source_clear(&runner->reports);
    jx_source_clear(&runner->deadline);
    jx_scheduler_free(runner->scheduler);
    g_ptr_array_unref(runner->tasks);
    g_hash_table_unref(runner->fingerprints);
    jx_folder_free(runner->folder);
    jx_display_free(runner->display);
    g_free(runner);
}
