#include "plan/runner.h"

#include "base/caller.h"
#include "base/loop.h"
#include "plan/overview.h"
#include "plan/preview.h"
#include "plan/recording.h"
#include "report/provenance.h"
#include "report/strip_ansi.h"
#include "report/table.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_JOB_FAILED = 1,
    FRAME_MS = 125,
    /* How long a cancelled run waits for the reader of its output. */
    DRAIN_LIMIT_MS = 2000,
    /* How long it waits for a disk that does not answer, once its jobs have been stopped. */
    STALL_LIMIT_MS = 10000,
    STALL_POLL_MS = 250,
};

typedef enum {
    RUNNING,
    CANCELLING, /* jobs are being stopped, and those whose condition still holds run */
    SAVING,     /* the --out folder gets the last reports */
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
    bool write_failed;
    bool disk_stalled; /* the --out folder's disk did not answer */
    bool has_begun, may_tidy;
    gint64 stall_limit_ms;
    GHashTable *selected; /* with --job: the ids of the jobs in the graph */
    JxSource *turn, *frame, *deadline, *stall_check;
};

static void wake(void *data);
static void on_write_failed(const char *text, void *data);

void jx_runner_notice(JxRunner *runner, const char *text)
{
    g_autofree char *clean = jx_clean_line(runner->run.settings.masker, text);
    jx_display_notice(runner->run.display, clean);
    if (!runner->has_begun)
        jx_command_record_notice(runner->run.settings.record, NULL, clean);
}

/* Reports */

static JxResult result_of(const JxRunner *runner)
{
    if (runner->write_failed)
        return JX_RESULT_FAILURE;
    return MAX(runner->run.settings.root->result, JX_RESULT_SUCCESS);
}

static JxReport report_of(bool finished, void *data)
{
    const JxRunner *runner = data;
    JxReport report = jx_overview_report(&runner->run.settings, jx_tasks_progress(runner->tasks));
    /* An unfinished report says what remains true if the run is killed. */
    report.result = finished ? result_of(runner) : JX_RESULT_CANCELLED;
    report.finished = finished;
    return report;
}

static void show_table(JxRunner *runner)
{
    g_auto(JxReport) report = report_of(true, runner);
    g_autoptr(GString) text = g_string_new(NULL);
    jx_report_append_table(text, &report, jx_display_has_colour(runner->run.display, JX_STDERR));
    jx_display_write(runner->run.display, JX_STDERR, text->str, text->len);
    if (runner->run.folder && !runner->write_failed) {
        const char *out = jx_caller_value(JX_CALLER_OUT, "");
        g_autofree char *page =
            g_build_filename(out ? out : runner->run.settings.out, JX_REPORT_HTML, NULL);
        g_autofree char *where = g_strconcat("the report is ", page, NULL);
        jx_runner_notice(runner, where);
    }
    g_auto(JxProvenance) provenance = jx_provenance_of(report.jobs);
    if (provenance.difference) {
        g_autofree char *line = g_strconcat("warning: ", provenance.difference, NULL);
        jx_runner_notice(runner, line);
    }
    g_autofree char *warning = runner->run.resume ? jx_resume_warning(runner->run.resume) : NULL;
    if (warning)
        jx_runner_notice(runner, warning);
}

static void on_frame(void *data)
{
    JxRunner *runner = data;
    g_autofree char *view = jx_overview_draw(
        &runner->run.settings, jx_tasks_progress(runner->tasks), jx_terminal_window(STDERR_FILENO),
        jx_display_has_colour(runner->run.display, JX_STDERR));
    jx_display_set_view(runner->run.display, view);
    jx_after(&runner->frame, FRAME_MS, on_frame, runner);
}

/* The stages */

static void on_done(void *data)
{
    JxRunner *runner = data;
    bool passed = runner->run.settings.dry_run ? !runner->write_failed
                                               : result_of(runner) == JX_RESULT_SUCCESS;
    int exit_code = passed ? 0 : EXIT_JOB_FAILED;
    exit_code = runner->run.signal ? JX_EXIT_SIGNAL + runner->run.signal : exit_code;
    g_auto(JxReport) report = report_of(true, runner);
    jx_recording_add_result(&runner->run.settings, &report, exit_code);
    runner->stage = DONE;
    jx_source_clear(&runner->deadline);
    runner->done(exit_code, runner->data);
}

void jx_runner_closed(JxRunner *runner)
{
    runner->stage = DRAINING;
    if (runner->run.signal)
        jx_after(&runner->deadline, DRAIN_LIMIT_MS, on_done, runner);
    wake(runner);
}

static void on_saved(void *data)
{
    JxRunner *runner = data;
    runner->stage = CLOSING;
    /* The front end's clean-up may be stuck on the same disk. */
    if (runner->disk_stalled)
        jx_after(&runner->deadline, STALL_LIMIT_MS, on_done, runner);
    show_table(runner);
    if (runner->run.settings.front_end->close)
        runner->run.settings.front_end->close(runner, runner->run.settings.data);
    else
        jx_runner_closed(runner);
}

static void close_run(JxRunner *runner)
{
    JxFolder *folder = runner->run.folder;
    runner->may_tidy =
        runner->stage == RUNNING && !runner->selected && folder && jx_folder_could_run_all(folder);
    runner->stage = SAVING;
    jx_source_clear(&runner->frame);
    jx_source_clear(&runner->deadline);
    jx_display_lend(runner->run.display, false);
    jx_display_set_view(runner->run.display, "");
    if (folder)
        jx_folder_close(folder, runner->may_tidy, on_saved);
    else
        on_saved(runner);
}

static void on_turn(void *data)
{
    JxRunner *runner = data;
    if (runner->stage < SAVING) {
        jx_tasks_update_pauses(runner->tasks);
        jx_scheduler_advance(runner->run.scheduler);
        if (runner->has_begun)
            jx_command_record_accept(runner->run.settings.record);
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
    runner->has_begun = true;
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
    jx_after(&runner->deadline, JX_CANCEL_LIMIT_MS, on_cancel_limit, runner);
    jx_runner_cancel_node(runner, runner->run.settings.root, reason);
}

/* After a signal, the run must end even if the disk of the --out folder never answers. */
static void check_for_stall(void *data)
{
    JxRunner *runner = data;
    if (jx_tasks_any_running(runner->tasks) ||
        jx_folder_stalled_ms(runner->run.folder) < runner->stall_limit_ms) {
        jx_after(&runner->stall_check, STALL_POLL_MS, check_for_stall, runner);
        return;
    }
    g_autofree char *text =
        g_strdup_printf("the disk of %s does not answer, so its logs and reports stay incomplete",
                        runner->run.settings.out);
    on_write_failed(text, runner);
    runner->disk_stalled = true;
    jx_folder_abandon(runner->run.folder);
}

void jx_runner_cancel(JxRunner *runner, int signal, const char *reason)
{
    bool again = signal && runner->run.signal;
    if (signal && runner->run.folder) {
        runner->stall_limit_ms = again && signal != SIGHUP ? DRAIN_LIMIT_MS : STALL_LIMIT_MS;
        jx_after(&runner->stall_check, 0, check_for_stall, runner);
    }
    /* SIGHUP is no second request: it follows by itself when Ctrl-C ends the calling script. */
    if (again && signal == SIGHUP)
        return;
    if (!runner->run.signal)
        runner->run.signal = signal;

    if (runner->stage == DRAINING ? signal : runner->stage == CLOSING && again) {
        jx_after(&runner->deadline, 0, on_done, runner);
    } else if (runner->stage < SAVING && again) {
        force(runner, "a second signal: ending all jobs now");
    } else if (runner->stage < SAVING) {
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

void jx_runner_cancel_job(JxRunner *runner, const char *id)
{
    JxNode *node = runner->run.settings.root;
    g_auto(GStrv) keys = g_strsplit(id, "/", 0);
    for (char **key = keys; *key && node; key++)
        node = jx_node_find(node, *key);
    if (!node || runner->stage >= SAVING)
        return;
    /* A job that waits for its needs ends only after them, but its result is known now. */
    g_autoptr(GPtrArray) jobs = node->children ? jx_node_leaves(node) : g_ptr_array_new();
    if (!node->children)
        g_ptr_array_add(jobs, node);
    guint unstarted = 0;
    for (guint i = 0; i < jobs->len; i++) {
        if (jx_task_has_started(jobs->pdata[i]))
            continue;
        unstarted++;
        jx_scheduler_cancel(runner->run.scheduler, jobs->pdata[i], true, JX_CANCELLED_BY_USER);
        jx_recording_add_ended_node(&runner->run.settings, jobs->pdata[i], JX_RESULT_CANCELLED, -1,
                                    JX_CANCELLED_BY_USER);
    }
    if (node->children && unstarted == jobs->len)
        jx_recording_add_ended_node(&runner->run.settings, node, JX_RESULT_CANCELLED, -1,
                                    JX_CANCELLED_BY_USER);
    jx_runner_cancel_node(runner, node, JX_CANCELLED_BY_USER);
}

static void on_write_failed(const char *text, void *data)
{
    JxRunner *runner = data;
    if (runner->write_failed)
        return;
    runner->write_failed = true;
    jx_runner_notice(runner, text);
    cancel(runner, "the run was cancelled, since its results cannot be written");
}

static void on_stream_failed(JxStream stream, int error_number, void *data)
{
    g_autofree char *text =
        g_strdup_printf("cannot write to %s: %s", stream == JX_STDOUT ? "stdout" : "stderr",
                        g_strerror(error_number));
    on_write_failed(text, data);
    wake(data);
}

static void on_stream_closed(int signal, void *data)
{
    JxRunner *runner = data;
    wake(runner);
    if (runner->stage >= SAVING || runner->run.signal)
        return;
    runner->run.signal = signal;
    cancel(runner, signal == SIGPIPE ? "the run was cancelled, since the reader of its output left"
                                     : "the run was cancelled by SIGHUP");
}

/* The interface */

JxResume *jx_runner_resume(const JxRunner *runner)
{
    return runner->run.resume;
}

void jx_runner_add_file(JxRunner *runner, const char *name, const char *text)
{
    jx_folder_add_file(runner->run.folder, name, text);
}

bool jx_runner_may_tidy(const JxRunner *runner)
{
    return runner->may_tidy;
}

JxQuota *jx_runner_quota(JxRunner *runner, const char *name, guint capacity)
{
    return jx_scheduler_quota(runner->run.scheduler, name, capacity);
}

void jx_runner_lend_terminal(JxRunner *runner, bool lent)
{
    jx_display_lend(runner->run.display, lent);
    wake(runner);
}

/* A selected job whose legs are not known yet selects every id below its own. */
static bool is_selected(const char *id, void *data)
{
    const JxRunner *runner = data;
    g_autofree char *start = g_strdup(id);
    for (char *slash; !g_hash_table_contains(runner->selected, start); *slash = '\0') {
        if (!(slash = strrchr(start, '/')))
            return false;
    }
    return true;
}

static void on_folder_progress(void *data)
{
    jx_tasks_update_pauses(((JxRunner *)data)->tasks);
}

static void on_folder_warning(const char *text, void *data)
{
    jx_runner_notice(data, text);
}

static bool open_folder(JxRunner *runner, GError **error)
{
    static const JxFolderEvents events = {is_selected, report_of, on_folder_progress,
                                          on_folder_warning, on_write_failed};
    const JxRunSettings *settings = &runner->run.settings;
    if (settings->resume && !settings->out)
        return jx_fail(error, JX_ERROR_INVALID,
                       "--resume needs --out DIR: the folder of the run to go on with");
    if (!settings->out || (settings->dry_run && !settings->resume))
        return true;
    JxFolderMode mode = JX_FOLDER_REPLACE;
    if (settings->selected && *settings->selected) {
        mode = JX_FOLDER_SELECTED;
        runner->selected = g_hash_table_new(g_str_hash, g_str_equal);
        g_autoptr(GPtrArray) jobs = jx_node_leaves(settings->root);
        for (guint i = 0; i < jobs->len; i++)
            g_hash_table_add(runner->selected, ((JxNode *)jobs->pdata[i])->id);
    }
    if (settings->resume)
        mode = settings->dry_run ? JX_FOLDER_PEEK : JX_FOLDER_RESUME;
    runner->run.folder = jx_folder_open(settings->out, mode, &events, runner, error);
    if (runner->run.folder)
        runner->run.resume = jx_resume_new(settings, runner->run.folder);
    return runner->run.folder != NULL;
}

JxRunner *jx_runner_start(const JxRunSettings *settings, void (*done)(int exit_code, void *data),
                          void *data, GError **error)
{
    static const JxDisplayEvents events = {wake, on_stream_closed, on_stream_failed};
    JxRunner *runner = g_new(JxRunner, 1);
    *runner = (JxRunner){
        .run = {*settings, .display = jx_display_new(&events, runner), .wake = wake,
                .data = runner},
        .tasks = jx_tasks_new(&runner->run),
        .done = done,
        .data = data,
    };
    if (!jx_graph_select(settings->root, settings->selected, error) ||
        !open_folder(runner, error)) {
        jx_runner_free(runner);
        return NULL;
    }
    if (settings->dry_run) {
        jx_preview(settings, runner->run.resume, runner->run.display);
        jx_runner_closed(runner);
        return runner;
    }
    runner->run.scheduler =
        jx_scheduler_new(settings->root, settings->limit, &settings->front_end->rules,
                         settings->data, &jx_tasks_events, runner->tasks);
    jx_recording_add_graph(settings, settings->root);
    jx_after(&runner->turn, 0, on_open, runner);
    return runner;
}

void jx_runner_free(JxRunner *runner)
{
    if (!runner)
        return;
    jx_source_clear(&runner->turn);
    jx_source_clear(&runner->frame);
    jx_source_clear(&runner->stall_check);
    jx_source_clear(&runner->deadline);
    g_clear_pointer(&runner->selected, g_hash_table_unref);
    jx_scheduler_free(runner->run.scheduler);
    jx_tasks_free(runner->tasks);
    g_clear_pointer(&runner->run.resume, jx_resume_free);
    jx_folder_free(runner->run.folder);
    jx_display_free(runner->run.display);
    g_free(runner);
}
