/* One job of a run: its start, its output, and the record of its end. */
#include "plan/private.h"

#include "base/files.h"
#include "base/text.h"
#include "plan/plain.h"
#include "plan/report.h"

#include <signal.h>
#include <string.h>

enum {
    /* Tails and summaries stay in memory until this much is kept; the logs have the rest. */
    MAX_TAIL_BYTES = 2 * 1024 * 1024,
    /* A job that took less is cheaper to run again after a power cut than to wait for the disk. */
    WORTH_A_SYNC_MS = 1000,
};

JxTask *jx_task_of(JxRunner *runner, JxNode *node)
{
    if (!node->task) {
        node->task = g_new(JxTask, 1);
        *node->task = (JxTask){.runner = runner, .node = node};
        g_ptr_array_add(runner->tasks, node->task);
    }
    return node->task;
}

static void end_activity(JxTask *task)
{
    JxActivity *activity = g_steal_pointer(&task->activity);
    if (!activity)
        return;
    g_queue_unlink(&task->runner->active, &activity->link);
    jx_lines_free(activity->lines);
    jx_close(&activity->log);
    g_free(activity->status);
    g_free(activity->log_path);
    g_free(activity->key);
    g_free(activity->fault);
    g_free(activity);
}

void jx_task_free(void *data)
{
    JxTask *task = data;
    end_activity(task);
    jx_record_free(task->record);
    g_free(task->inputs);
    g_free(task->fingerprint);
    g_free(task);
}

static void replace(char **field, char *text)
{
    g_free(*field);
    *field = text;
}

static JxRecord *record_of(JxTask *task)
{
    if (!task->record) {
        task->record = g_new0(JxRecord, 1);
        task->record->exit_code = -1;
        task->record->id = jx_printable(task->node->id);
        task->record->name = jx_runner_clean(task->runner, task->node->name);
    }
    return task->record;
}

static void note_fault(JxTask *task, const GError *error)
{
    if (task->activity && !task->activity->fault)
        task->activity->fault = g_strdup(error->message);
    jx_runner_fault(task->runner, error);
}

static bool save(JxTask *task)
{
    JxFolder *folder = task->runner->folder;
    const JxRecord *record = task->record;
    bool sync = record->duration_ms >= WORTH_A_SYNC_MS && !record->restored;
    g_autoptr(GError) error = NULL;
    if (jx_folder_save(folder, record, jx_task_fingerprint(task), task->stamp, &error) &&
        (!sync || jx_folder_sync(folder, &error)))
        return true;
    note_fault(task, error);
    return false;
}

/* The scheduler's events */

bool jx_task_restore(JxNode *job, void *data)
{
    JxRunner *runner = data;
    if (!runner->folder)
        return false;
    JxTask *task = jx_task_of(runner, job);
    JxRecord *record = jx_folder_restore(runner->folder, jx_task_fingerprint(task), &task->stamp);
    if (!record)
        return false;
    task->record = record;
    record->name = jx_runner_clean(runner, job->name);
    const JxFrontEnd *front_end = runner->settings.front_end;
    if (front_end->explain_kept)
        record->reason = front_end->explain_kept(record->started_ms, runner->settings.data);
    if (!record->reason)
        record->reason = g_strdup("it succeeded in an earlier run");
    json_decref(job->outputs);
    job->outputs = json_incref(record->outputs);
    if (!g_str_equal(record->id, job->id) && !runner->settings.dry_run) {
        replace(&record->id, jx_printable(job->id));
        save(task);
    }
    return true;
}

static void start_clock(JxTask *task)
{
    const JxRunner *runner = task->runner;
    task->activity->since_ms = jx_now();
    task->record->started_ms = runner->started_ms + task->activity->since_ms - runner->since_ms;
}

static bool open_log(JxTask *task)
{
    JxFolder *folder = task->runner->folder;
    g_autoptr(GError) error = NULL;
    task->activity->log = jx_folder_start_log(folder, task->record->id, &task->record->log, &error);
    if (error) {
        note_fault(task, error);
        return false;
    }
    task->activity->log_path =
        g_build_filename(task->runner->settings.out, "logs", task->record->log, NULL);
    g_autofree char *both = g_strconcat(jx_folder_run_id(folder), jx_task_fingerprint(task), NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
    task->activity->key = g_strndup(digest, 32);
    return true;
}

static void announce_start(const JxTask *task)
{
    const char *name = jx_record_own_name(task->record);
    g_autofree char *line =
        g_strdup_printf("jobexec: %s starts%s%s\n", task->record->id, *name ? ": " : "", name);
    jx_display_write(task->runner->display, JX_STDERR, line, strlen(line));
}

void jx_task_start(JxNode *job, void *data)
{
    JxRunner *runner = data;
    JxTask *task = jx_task_of(runner, job);
    task->stamp = (guint64)g_random_int() << 32 | g_random_int();
    task->activity = g_new(JxActivity, 1);
    *task->activity = (JxActivity){
        .link.data = task,
        .lines = jx_lines_new(runner->display, record_of(task)->id, runner->started_jobs++),
        .log = -1,
    };
    g_queue_push_tail_link(&runner->active, &task->activity->link);
    start_clock(task);
    if (runner->folder && !open_log(task)) {
        jx_task_finish(task, &(JxTaskEnd){.result = JX_RESULT_FAILURE, .exit_code = -1});
        return;
    }
    if (!jx_display_is_live(runner->display, JX_STDERR))
        announce_start(task);

    void *started = runner->settings.front_end->start(task, job, runner->settings.data);
    if (task->activity) {
        task->activity->job = started;
        jx_task_update_pause(task);
    }
}

void jx_task_update_pause(JxTask *task)
{
    JxActivity *activity = task->activity;
    /* A reader that has stopped reading must not keep a cancelled job alive. */
    bool paused = task->runner->paused && !activity->stopping;
    if (paused != activity->paused) {
        activity->paused = paused;
        task->runner->settings.front_end->pause(activity->job, paused);
    }
}

void jx_task_stop(JxNode *job, bool force, void *data)
{
    const JxRunner *runner = data;
    JxTask *task = job->task;
    int signal = runner->signal ? runner->signal : SIGTERM;
    task->activity->stopping = true;
    runner->settings.front_end->stop(task->activity->job, force ? SIGKILL : signal);
    if (task->activity)
        jx_task_update_pause(task);
}

void jx_task_proceed(JxNode *job, void *data)
{
    const JxRunner *runner = data;
    JxActivity *activity = job->task->activity;
    activity->aside = false;
    if (!activity->keeps_clock)
        start_clock(job->task);
    runner->settings.front_end->proceed(activity->job);
}

void jx_task_ended(JxNode *node, void *data)
{
    JxRunner *runner = data;
    JxTask *task = jx_task_of(runner, node);
    task->ended = true;
    if (runner->folder && !task->stamp)
        task->stamp = jx_task_derived_stamp(task);
    if (node->children) {
        if (node->parent && node->result == JX_RESULT_FAILURE && node->reason) {
            g_autofree char *text = g_strdup_printf("%s failed: %s", node->id, node->reason);
            jx_runner_notice(runner, text);
        }
        return;
    }

    JxRecord *record = record_of(task);
    record->result = node->result;
    record->allowed = node->result != jx_node_conclusion(node);
    if (!record->reason) {
        const char *reason = node->reason ? node->reason : "it was cancelled";
        g_autofree char *whole =
            g_strconcat(reason, record->allowed ? " (continue-on-error)" : "", NULL);
        record->reason = jx_runner_clean(runner, whole);
    }
    jx_tally_add(&runner->tally, record);
    /* A resumed run's reports must not shrink to the first job that is restored. */
    jx_runner_reports_changed(runner, record->started_ms && !record->restored);
    if (!record->restored) {
        g_autoptr(GString) line = g_string_new(NULL);
        jx_report_append_end(line, record, jx_display_has_colour(runner->display, JX_STDERR));
        jx_display_write(runner->display, JX_STDERR, line->str, line->len);
    }
}

/* What front ends call */

void jx_task_output(JxTask *task, JxStream stream, const char *bytes, size_t length)
{
    JxRunner *runner = task->runner;
    JxActivity *activity = task->activity;
    g_autoptr(GError) error = NULL;
    if (activity->log >= 0 && !activity->fault &&
        !jx_write_all(activity->log, bytes, length, activity->log_path, &error))
        note_fault(task, error);

    bool dropped = activity->stopping && jx_display_is_full(runner->display);
    activity->lost_lines |= dropped;
    jx_lines_write(activity->lines, stream, bytes, length, !dropped);
    if (!runner->paused && jx_display_is_full(runner->display))
        jx_runner_wake(runner);
}

void jx_task_notice(JxTask *task, const char *text)
{
    g_autofree char *masked = jx_masker_apply(task->runner->settings.masker, text);
    g_autofree char *plain = jx_plain_text(masked, strlen(masked));
    /* It starts a line of its own, wherever the job's output has got to. */
    g_autofree char *unfinished = jx_lines_unfinished(task->activity->lines);
    if (unfinished && task->activity->log >= 0)
        jx_write_all(task->activity->log, "\n", 1, task->activity->log_path, NULL);
    jx_lines_flush(task->activity->lines);
    g_autofree char *line = g_strconcat("jobexec: ", plain, *plain ? "" : "\n", NULL);
    jx_task_output(task, JX_STDERR, line, strlen(line));
}

void jx_task_status(JxTask *task, const char *text)
{
    if (jx_display_is_live(task->runner->display, JX_STDERR))
        replace(&task->activity->status, text ? jx_runner_clean(task->runner, text) : NULL);
}

void jx_task_devices(JxTask *task, const char *const *names)
{
    /* Its time counts from when the cards are its own, so that no two overlap on one. */
    if (!task->record->devices)
        start_clock(task);
    g_strfreev(task->record->devices);
    task->record->devices = g_strdupv((char **)names);
    for (char **name = task->record->devices; name && *name; name++)
        replace(name, jx_printable(*name));
}

const char *jx_task_key(const JxTask *task)
{
    return task->activity->key;
}

bool jx_task_merges_output(const JxTask *task)
{
    return jx_display_is_merged(task->runner->display);
}

void jx_task_set_aside(JxTask *task, bool keep_pool)
{
    task->activity->aside = true;
    /* One that has had cards before is between two attempts. */
    task->activity->keeps_clock = task->record->devices != NULL;
    jx_scheduler_set_aside(task->runner->scheduler, task->node, keep_pool);
    jx_runner_wake(task->runner);
}

void jx_task_requeue(JxTask *task)
{
    jx_scheduler_requeue(task->runner->scheduler, task->node);
    jx_runner_wake(task->runner);
}

/* NULL leaves it to the scheduler, which knows why a job was cancelled. */
static char *reason_for(const JxTaskEnd *end)
{
    if (end->reason || end->result == JX_RESULT_CANCELLED)
        return g_strdup(end->reason);
    if (end->exit_code < 0)
        return g_strconcat("it ", jx_result_verb(end->result), NULL);
    if (end->attempts > 1)
        return g_strdup_printf("it exited with code %d on attempt %u", end->exit_code,
                               end->attempts);
    return g_strdup_printf("it exited with code %d", end->exit_code);
}

static json_t *masked_outputs(const JxRunner *runner, json_t *outputs)
{
    json_t *masked = json_object_size(outputs) ? json_object() : NULL, *value;
    const char *name;
    json_object_foreach(outputs, name, value) {
        const char *text = json_string_value(value);
        g_autofree char *safe = jx_masker_apply(runner->settings.masker, text ? text : "");
        json_object_set_new(masked, name, jx_json_text(safe));
    }
    return masked;
}

static void keep_texts(JxTask *task, const char *summary)
{
    JxRecord *record = task->record;
    bool failed = jx_record_went_wrong(record);
    size_t *kept = &task->runner->tail_bytes[failed];
    if (*kept > MAX_TAIL_BYTES || (!failed && !task->runner->folder))
        return;
    /* Masked once more: taking colours out may have put the halves of a secret together. */
    g_autofree char *tail = jx_lines_tail(task->activity->lines);
    record->tail = tail ? jx_masker_apply(task->runner->settings.masker, tail) : NULL;
    *kept += record->tail ? strlen(record->tail) : 0;
    if (summary && *summary) {
        g_autofree char *masked = jx_masker_apply(task->runner->settings.masker, summary);
        record->summary = jx_plain_text(masked, strlen(masked));
        *kept += strlen(record->summary);
    }
}

void jx_task_finish(JxTask *task, const JxTaskEnd *end)
{
    JxRunner *runner = task->runner;
    JxActivity *activity = task->activity;
    JxRecord *record = task->record;
    jx_lines_flush(activity->lines);
    if (activity->lost_lines) {
        g_autofree char *text = g_strdup_printf(
            "the reader was behind, so the last lines of %s are left out here", record->id);
        jx_runner_notice(runner, text);
    }
    record->result = end->result;
    record->exit_code = end->exit_code;
    record->attempts = end->attempts;
    record->timed_out = task->node->timed_out = end->timed_out;
    record->duration_ms = jx_now() - activity->since_ms;
    record->outputs = masked_outputs(runner, end->outputs);
    json_decref(task->node->outputs);
    task->node->outputs = json_incref(end->outputs);

    /* A success is written down before anyone hears of it, and is none if that fails. */
    g_autofree char *reason = reason_for(end);
    if (end->result == JX_RESULT_SUCCESS && !activity->fault) {
        record->reason = jx_runner_clean(runner, reason);
        if (runner->folder && !save(task))
            replace(&record->reason, NULL);
    }
    if (activity->fault) {
        record->result = JX_RESULT_FAILURE;
        replace(&reason, g_strdup(activity->fault));
    }
    keep_texts(task, end->summary);
    end_activity(task);
    jx_scheduler_finish(runner->scheduler, task->node, record->result, reason);
    jx_runner_wake(runner);
}
