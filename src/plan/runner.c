#include "plan/runner.h"

#include "base/loop.h"
#include "plan/preview.h"
#include "report/strip_ansi.h"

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

typedef enum {
    RUNNING,
    CANCELLING, /* jobs are being stopped, and those whose condition still holds run */
    CLOSING,    /* the front end cleans up */
    DRAINING,   /* the reader takes the last of our output */
    DONE,
} Stage;

struct JxRunner {
    JxTaskContext run;
    JxTasks *tasks;
    void (*done)(int exit_code, void *data);
    void *data;
    Stage stage;
    bool faulted; /* something could not be written */
    gint64 next_reports_ms;
    JxSource *turn, *frame, *reports, *deadline;
};

static void wake(void *data);
static void fault(const GError *error, void *data);

void jx_runner_notice(JxRunner *runner, const char *text)
{
    g_autofree char *clean = jx_clean_line(runner->run.settings.masker, text);
    jx_display_notice(runner->run.display, clean);
}

/* Reports */

static JxResult result_of(const JxRunner *runner)
{
    if (runner->faulted)
        return JX_RESULT_FAILURE;
    if (runner->stage < CLOSING)
        return JX_RESULT_CANCELLED;
    return MAX(runner->run.settings.root->result, JX_RESULT_SUCCESS);
}

static JxReport report_of(const JxRunner *runner)
{
    JxReport report = jx_tasks_report(runner->tasks);
    report.result = result_of(runner);
    report.finished = runner->stage >= CLOSING;
    return report;
}

static void publish(void *data)
{
    JxRunner *runner = data;
    jx_source_clear(&runner->reports);
    g_auto(JxReport) report = report_of(runner);
    JxFolder *folder = runner->run.folder;
    gint64 before = g_get_monotonic_time();
    g_autoptr(GError) error = NULL;
    /* report.json comes last: whoever waits for it finds the others there too. */
    if (!jx_folder_sync(folder, &error) ||
        !jx_folder_publish(folder, JX_REPORT_HTML, jx_report_write_html, &report, &error) ||
        !jx_folder_publish(folder, JX_REPORT_JUNIT, jx_report_write_junit, &report, &error) ||
        !jx_folder_publish(folder, JX_REPORT_JSON, jx_report_write_json, &report, &error))
        fault(error, runner);
    runner->next_reports_ms =
        jx_now() + (g_get_monotonic_time() - before) * REPORTS_PAUSE_FACTOR / 1000;
}

static void on_job_ended(const JxOutcome *outcome, void *data)
{
    JxRunner *runner = data;
    if (!runner->run.folder)
        return;
    gint64 wait = MAX(runner->next_reports_ms - jx_now(), 0);
    /* A resumed run's reports must not shrink to the first job that is restored. */
    if (wait == 0 && outcome->started_ms && !outcome->restored)
        publish(runner);
    else if (!runner->reports)
        jx_after(&runner->reports, wait, publish, runner);
}

static void show_table(JxRunner *runner)
{
    g_auto(JxReport) report = report_of(runner);
    g_autoptr(GString) text = g_string_new(NULL);
    jx_report_append_table(text, &report, jx_display_has_colour(runner->run.display, JX_STDERR));
    jx_display_write(runner->run.display, JX_STDERR, text->str, text->len);
    if (runner->run.folder && !runner->faulted) {
        g_autofree char *page = g_build_filename(runner->run.settings.out, JX_REPORT_HTML, NULL);
        g_autofree char *where = g_strconcat("the report is ", page, NULL);
        jx_runner_notice(runner, where);
    }
}

static void on_frame(void *data)
{
    JxRunner *runner = data;
    g_autofree char *view = jx_tasks_draw(runner->tasks, jx_terminal_window(STDERR_FILENO));
    jx_display_set_view(runner->run.display, view);
    jx_after(&runner->frame, FRAME_MS, on_frame, runner);
}

/* The stages */

static void on_done(void *data)
{
    JxRunner *runner = data;
    bool passed =
        runner->run.settings.dry_run ? !runner->faulted : result_of(runner) == JX_RESULT_SUCCESS;
    int exit_code = passed ? 0 : EXIT_JOB_FAILED;
    runner->stage = DONE;
    jx_source_clear(&runner->deadline);
    runner->done(runner->run.signal ? JX_EXIT_SIGNAL + runner->run.signal : exit_code,
                 runner->data);
}

void jx_runner_closed(JxRunner *runner)
{
    runner->stage = DRAINING;
    if (runner->run.signal)
        jx_after(&runner->deadline, DRAIN_LIMIT_MS, on_done, runner);
    wake(runner);
}

static void close_run(JxRunner *runner)
{
    runner->stage = CLOSING;
    jx_source_clear(&runner->frame);
    jx_source_clear(&runner->reports);
    jx_source_clear(&runner->deadline);
    jx_display_lend(runner->run.display, false);
    jx_display_set_view(runner->run.display, "");
    if (runner->run.folder)
        publish(runner);
    show_table(runner);
    if (runner->run.settings.front_end->close)
        runner->run.settings.front_end->close(runner, runner->run.settings.data);
    else
        jx_runner_closed(runner);
}

static void on_turn(void *data)
{
    JxRunner *runner = data;
    if (runner->stage < CLOSING) {
        jx_tasks_update_pauses(runner->tasks);
        jx_scheduler_advance(runner->run.scheduler);
        if (jx_tasks_have_ended(runner->tasks))
            close_run(runner);
    } else if (runner->stage == DRAINING && jx_display_is_empty(runner->run.display)) {
        on_done(runner);
    }
}

static void wake(void *data)
{
    JxRunner *runner = data;
    if (!runner->turn)
        jx_after(&runner->turn, 0, on_turn, runner);
}

void jx_runner_begin(JxRunner *runner)
{
    jx_scheduler_begin(runner->run.scheduler);
    wake(runner);
}

void jx_runner_skip(JxRunner *runner, const char *reason)
{
    jx_scheduler_finish(runner->run.scheduler, runner->run.settings.root, JX_RESULT_SKIPPED,
                        reason);
    wake(runner);
}

static void on_open(void *data)
{
    JxRunner *runner = data;
    if (jx_display_is_live(runner->run.display, JX_STDERR))
        jx_after(&runner->frame, FRAME_MS, on_frame, runner);
    wake(runner);
    if (runner->run.settings.front_end->open)
        runner->run.settings.front_end->open(runner, runner->run.settings.data);
    else
        jx_runner_begin(runner);
}

/* Cancels */

static void force(JxRunner *runner, const char *why)
{
    jx_runner_notice(runner, why);
    jx_scheduler_cancel(runner->run.scheduler, runner->run.settings.root, true, why);
    wake(runner);
}

static void on_cancel_limit(void *data)
{
    force(data, "five minutes have passed since the cancel: ending all jobs now");
}

static void cancel(JxRunner *runner, const char *reason)
{
    if (runner->stage != RUNNING)
        return;
    runner->stage = CANCELLING;
    jx_after(&runner->deadline, CANCEL_LIMIT_MS, on_cancel_limit, runner);
    jx_runner_cancel_node(runner, runner->run.settings.root, reason);
}

void jx_runner_cancel(JxRunner *runner, int signal, const char *reason)
{
    bool again = signal && runner->run.signal;
    /* SIGHUP is no second request: it follows by itself when Ctrl-C ends the calling script. */
    if (again && signal == SIGHUP)
        return;
    if (!runner->run.signal)
        runner->run.signal = signal;

    if (runner->stage == DRAINING ? signal : runner->stage == CLOSING && again) {
        jx_after(&runner->deadline, 0, on_done, runner);
    } else if (runner->stage < CLOSING && again) {
        force(runner, "a second signal: ending all jobs now");
    } else if (runner->stage < CLOSING) {
        g_autofree char *text =
            g_strconcat(reason, signal ? "; a second signal ends all jobs at once" : "", NULL);
        jx_runner_notice(runner, text);
        cancel(runner, reason);
    }
}

void jx_runner_cancel_node(JxRunner *runner, JxNode *node, const char *reason)
{
    jx_scheduler_cancel(runner->run.scheduler, node, false, reason);
    wake(runner);
}

static void fault(const GError *error, void *data)
{
    JxRunner *runner = data;
    if (runner->faulted)
        return;
    runner->faulted = true;
    jx_runner_notice(runner, error->message);
    cancel(runner, "the run was cancelled, since its results cannot be written");
}

static void on_stream_failed(JxStream stream, int error_number, void *data)
{
    JxRunner *runner = data;
    wake(runner);
    if (error_number != EPIPE) {
        g_autoptr(GError) error =
            g_error_new(JX_ERROR, JX_ERROR_FAILED, "cannot write to %s: %s",
                        stream == JX_STDOUT ? "stdout" : "stderr", g_strerror(error_number));
        fault(error, runner);
    } else if (runner->stage < CLOSING && !runner->run.signal) {
        runner->run.signal = SIGPIPE;
        cancel(runner, "the run was cancelled, since the reader of its output left");
    }
}

/* The interface */

JxPool *jx_runner_pool(JxRunner *runner, const char *name, guint capacity)
{
    return jx_scheduler_pool(runner->run.scheduler, name, capacity);
}

void jx_runner_lend_terminal(JxRunner *runner, bool lent)
{
    jx_display_lend(runner->run.display, lent);
    wake(runner);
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
    static const JxDisplayEvents display_events = {wake, on_stream_failed};
    JxFolder *folder = NULL;
    if (!jx_graph_select(settings->root, settings->selected, error) ||
        !open_folder(settings, &folder, error))
        return NULL;

    JxRunner *runner = g_new(JxRunner, 1);
    *runner = (JxRunner){
        .run =
            {
                .settings = *settings,
                .display = jx_display_new(&display_events, runner),
                .folder = folder,
                .resume = folder ? jx_resume_new(&runner->run.settings, folder) : NULL,
                .wake = wake,
                .job_ended = on_job_ended,
                .write_failed = fault,
                .data = runner,
            },
        .tasks = jx_tasks_new(&runner->run),
        .done = done,
        .data = data,
    };
    if (settings->dry_run) {
        jx_preview(settings, runner->run.resume, runner->run.display);
        jx_runner_closed(runner);
        return runner;
    }
    runner->run.scheduler =
        jx_scheduler_new(settings->root, settings->limit, &settings->front_end->rules,
                         settings->data, &jx_tasks_events, runner->tasks);
    jx_after(&runner->turn, 0, on_open, runner);
    if (folder)
        jx_after(&runner->reports, FIRST_REPORTS_MS, publish, runner);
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
    jx_scheduler_free(runner->run.scheduler);
    jx_tasks_free(runner->tasks);
    g_clear_pointer(&runner->run.resume, jx_resume_free);
    jx_folder_free(runner->run.folder);
    jx_display_free(runner->run.display);
    g_free(runner);
}
