#include "plan/task.h"

#include "base/loop.h"
#include "base/text.h"
#include "plan/code_version.h"
#include "plan/recording.h"
#include "report/strip_ansi.h"
#include "report/table.h"

#include <signal.h>
#include <string.h>

enum {
    /* Tails and summaries stay in memory until this much is kept; the logs have the rest. */
    MAX_TAIL_BYTES = 2 * 1024 * 1024,
    /* Jobs are paused while this much of their logs waits for the disk. */
    MAX_BACKLOG = 4 * 1024 * 1024,
    MAX_BACKLOG_WHEN_STOPPING = 64 * 1024 * 1024,
    /* How long jobs may wait for git in all, besides a share of the run's time. */
    GIT_MS_WITH_REPORTS = 1000,
    GIT_MS = 50,
};

typedef enum {
    QUEUED,
    STARTING, /* its log file is being made, and then git is asked for the commit */
    RUNNING,
    WAITING,  /* it waits for cards or a concurrency group */
    FINISHED, /* a success waits for the journal here */
    ENDED,
} State;

/* Which jobs are paused. A reader or a disk that is behind must not keep a cancelled job alive, so
 * such a job is paused only where its log would otherwise fill the memory. */
typedef enum {
    PAUSE_NONE,
    PAUSE_RUNNING,
    PAUSE_STOPPING_TOO,
} Pause;

/* Every node gets a task when it is first needed, groups too. */
struct JxTask {
    const JxTaskContext *run;
    JxTasks *tasks;
    JxNode *node;
    State state;
    JxOutcome *outcome; /* of a job that has started or ended */

    /* From the job's start to its end. */
    void *job; /* the front end's; NULL when it is to get no more calls */
    GList link;
    JxLines *lines;
    JxFolderJob *in_folder; /* NULL without --out */
    char *status, *key;
    gint64 since_ms;
    bool has_run, keeps_clock, paused, stopping, lost_lines;
};

struct JxTasks {
    const JxTaskContext *run;
    GPtrArray *all;
    GQueue active; /* the tasks that have started and not finished */
    JxRunProgress progress;
    JxCodeVersion *code; /* NULL until a job needs it */
    guint started;
    size_t tail_bytes[2]; /* kept of other jobs, and of failures */
    Pause pause;
};

static JxTask *task_of(JxTasks *tasks, JxNode *node)
{
    if (!node->task) {
        node->task = g_new(JxTask, 1);
        *node->task = (JxTask){.run = tasks->run, .tasks = tasks, .node = node};
        g_ptr_array_add(tasks->all, node->task);
    }
    return node->task;
}

static bool has_ended(const JxNode *node)
{
    return node->task && node->task->state == ENDED;
}

static void free_task(void *data)
{
    JxTask *task = data;
    jx_outcome_free(task->outcome);
    g_free(task->status);
    g_free(task->key);
    g_free(task);
}

JxTasks *jx_tasks_new(const JxTaskContext *context)
{
    JxTasks *tasks = g_new(JxTasks, 1);
    *tasks = (JxTasks){
        .run = context,
        .all = g_ptr_array_new_with_free_func(free_task),
        .progress = {.started_ms = g_get_real_time() / 1000, .since_ms = jx_now()},
    };
    return tasks;
}

void jx_tasks_free(JxTasks *tasks)
{
    jx_code_version_free(tasks->code);
    g_ptr_array_unref(tasks->all);
    g_free(tasks);
}

static char *clean(const JxTask *task, const char *text)
{
    return jx_clean_line(task->run->settings.masker, text);
}

static JxCommandRecord *record_of(const JxTask *task)
{
    return task->run->settings.record;
}

static void wake(const JxTask *task)
{
    task->run->wake(task->run->data);
}

static void replace(char **field, char *text)
{
    g_free(*field);
    *field = text;
}

static void update_reports(const JxTask *task)
{
    if (task->run->folder)
        jx_folder_update_reports(task->run->folder);
}

static JxOutcome *outcome_of(JxTask *task)
{
    if (!task->outcome) {
        task->outcome = g_new0(JxOutcome, 1);
        task->outcome->exit_code = -1;
        task->outcome->id = jx_printable(task->node->id);
        task->outcome->name = clean(task, task->node->name);
    }
    return task->outcome;
}

/* The scheduler's events */

static bool keep(JxNode *job, void *data)
{
    JxTask *task = task_of(data, job);
    jx_recording_add_queued_node(&task->run->settings, job, "its turn");
    if (!task->run->settings.resume)
        return false;
    g_autofree char *why = NULL;
    JxOutcome *outcome = jx_resume_keep(task->run->resume, job, &why);
    if (why) {
        g_autofree char *text = g_strdup_printf("%s runs again, since %s", job->id, why);
        g_autofree char *line = clean(task, text);
        jx_display_notice(task->run->display, line);
    }
    if (!outcome)
        return false;
    task->outcome = outcome;
    replace(&outcome->id, jx_printable(job->id));
    replace(&outcome->name, clean(task, job->name));
    jx_folder_keep(task->run->folder, outcome);
    return true;
}

static void start_clock(JxTask *task)
{
    task->since_ms = jx_now();
    const JxRunProgress *run = &task->tasks->progress;
    task->outcome->started_ms = run->started_ms + task->since_ms - run->since_ms;
}

static void update_pause(JxTask *task)
{
    bool paused = task->tasks->pause >= (task->stopping ? PAUSE_STOPPING_TOO : PAUSE_RUNNING);
    if (task->job && paused != task->paused) {
        task->paused = paused;
        task->run->settings.front_end->pause(task->job, paused);
    }
}

static Pause needed_pause(const JxTaskContext *run)
{
    size_t backlog = run->folder ? jx_folder_backlog(run->folder) : 0;
    if (backlog >= MAX_BACKLOG_WHEN_STOPPING)
        return PAUSE_STOPPING_TOO;
    return backlog >= MAX_BACKLOG || jx_display_is_full(run->display) ? PAUSE_RUNNING : PAUSE_NONE;
}

void jx_tasks_update_pauses(JxTasks *tasks)
{
    if (tasks->pause == needed_pause(tasks->run))
        return;
    tasks->pause = needed_pause(tasks->run);
    /* A copy, since any job may end in a callback. */
    g_autoptr(GList) active = g_list_copy(tasks->active.head);
    for (const GList *link = active; link; link = link->next)
        update_pause(link->data);
}

static void start_job(const char *error, void *data)
{
    JxTask *task = data;
    const JxTaskContext *run = task->run;
    task->state = RUNNING;
    if (error || task->stopping) {
        jx_task_finish(task,
                       &(JxTaskEnd){error ? JX_RESULT_FAILURE : JX_RESULT_CANCELLED, error, -1});
        return;
    }
    if (!jx_display_is_live(run->display, JX_STDERR)) {
        const char *name = jx_outcome_own_name(task->outcome);
        g_autofree char *text =
            g_strconcat(task->outcome->id, " starts", *name ? ": " : "", name, NULL);
        jx_display_notice(run->display, text);
    }
    start_clock(task);
    task->job = run->settings.front_end->start(task, task->node, run->settings.data);
    update_pause(task);
}

/* The job starts, or goes on after a wait. */
static void go_ahead(void *data)
{
    JxTask *task = data;
    if (task->tasks->code && !task->has_run)
        replace(&task->outcome->code, g_strdup(jx_code_version_stamp(task->tasks->code)));
    if (!task->has_run)
        jx_command_record_code(record_of(task), task->node->id, task->outcome->code);
    if (task->state == STARTING) {
        start_job(NULL, task);
        return;
    }
    task->state = RUNNING;
    if (!task->keeps_clock)
        start_clock(task);
    task->run->settings.front_end->proceed(task->job);
}

/* The only job of a run has the commit in the command's record, unless it has had to wait. */
static bool needs_own_code(const JxTask *task)
{
    if (task->run->folder || task->state == WAITING)
        return true;
    g_autoptr(GPtrArray) jobs = jx_node_leaves(task->run->settings.root);
    return jobs->len > 1;
}

static void go_ahead_on_known_code(JxTask *task)
{
    const JxRunSettings *settings = &task->run->settings;
    JxCodeVersion **code = &task->tasks->code;
    if (!*code && needs_own_code(task))
        *code =
            jx_code_version_new(settings->code_folder ? settings->code_folder : ".", settings->out,
                                task->run->folder ? GIT_MS_WITH_REPORTS : GIT_MS, go_ahead);
    if (!*code || task->has_run || task->stopping || !jx_code_version_ask(*code, task))
        go_ahead(task);
}

static void on_log_made(const char *error, void *task)
{
    if (error)
        start_job(error, task);
    else
        go_ahead_on_known_code(task);
}

static void start(JxNode *job, void *data)
{
    JxTask *task = task_of(data, job);
    const JxTaskContext *run = task->run;
    JxOutcome *outcome = outcome_of(task);
    task->state = STARTING;
    jx_command_record_begin(record_of(task), job->id, outcome->name);
    task->lines = jx_lines_new(run->display, outcome->id, task->tasks->started++);
    task->link.data = task;
    g_queue_push_tail_link(&task->tasks->active, &task->link);
    start_clock(task);
    if (!run->folder) {
        go_ahead_on_known_code(task);
        return;
    }
    outcome->fingerprint = g_strdup(jx_resume_fingerprint(run->resume, job));
    outcome->stamp = jx_resume_start(job);
    g_autofree char *both = g_strconcat(jx_folder_run_id(run->folder), outcome->fingerprint, NULL);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
    task->key = g_steal_pointer(&digest);
    task->in_folder = jx_folder_start(run->folder, outcome, on_log_made, task);
}

static void stop(JxNode *job, bool force, void *data)
{
    JxTask *task = job->task;
    int signal = task->run->signal ? task->run->signal : SIGTERM;
    task->stopping = true;
    /* A cancel does not wait for git. */
    if (jx_code_version_withdraw(task->tasks->code, task))
        go_ahead(task);
    if (task->job)
        task->run->settings.front_end->stop(task->job, force ? SIGKILL : signal);
    update_pause(task);
}

static void proceed(JxNode *job, void *data)
{
    go_ahead_on_known_code(job->task);
}

static void ended(JxNode *node, void *data)
{
    JxTask *task = task_of(data, node);
    task->state = ENDED;
    if (task->run->resume)
        jx_resume_end(node);
    if (node->children) {
        jx_recording_add_ended_node(&task->run->settings, node, node->result, -1, node->reason);
        if (node->parent && node->result == JX_RESULT_FAILURE && node->reason) {
            g_autofree char *text = g_strdup_printf("%s failed: %s", node->id, node->reason);
            g_autofree char *line = clean(task, text);
            jx_display_notice(task->run->display, line);
        }
        return;
    }

    JxOutcome *outcome = outcome_of(task);
    outcome->result = node->result;
    outcome->matrix =
        task->run->folder ? jx_node_masked_values(node, task->run->settings.masker) : NULL;
    outcome->allowed = !node->counts_as_passed && node->result != jx_node_conclusion(node);
    if (!outcome->reason) {
        const char *reason = node->reason ? node->reason : "it was cancelled";
        g_autofree char *whole =
            g_strconcat(reason, outcome->allowed ? " (continue-on-error)" : "", NULL);
        outcome->reason = clean(task, whole);
    }
    jx_recording_add_ended_node(&task->run->settings, node, node->result, outcome->exit_code,
                                outcome->reason);
    jx_result_counts_add(&task->tasks->progress.counts, outcome);
    update_reports(task);
    if (!outcome->resumed) {
        g_autoptr(GString) line = g_string_new(NULL);
        jx_report_append_end(line, outcome, jx_display_has_colour(task->run->display, JX_STDERR));
        jx_display_write(task->run->display, JX_STDERR, line->str, line->len);
    }
}

const JxSchedulerEvents jx_tasks_events = {keep, start, stop, proceed, ended};

/* What front ends call */

void jx_task_pending(JxTask *task)
{
    jx_command_record_notice(record_of(task), task->node->id, "waiting for a node");
    if (task->in_folder)
        jx_folder_running(task->in_folder);
}

void jx_task_running(JxTask *task)
{
    task->has_run = true;
    update_reports(task);
    jx_command_record_running(record_of(task), task->node->id);
    if (task->in_folder)
        jx_folder_running(task->in_folder);
}

void jx_task_output(JxTask *task, JxStream stream, const char *bytes, size_t length)
{
    if (task->in_folder)
        jx_folder_write(task->in_folder, bytes, length);
    jx_command_record_output(record_of(task), task->node->id, bytes, length);
    bool dropped = task->stopping && jx_display_is_full(task->run->display);
    task->lost_lines |= dropped;
    jx_lines_write(task->lines, stream, bytes, length, !dropped);
    if (task->tasks->pause != needed_pause(task->run))
        wake(task);
}

void jx_task_notice(JxTask *task, const char *text)
{
    g_autofree char *plain = jx_clean_lines(task->run->settings.masker, text);
    jx_command_record_notice(record_of(task), task->node->id, plain);
    /* The notice starts a line of its own, even if the job is in the middle of one. */
    g_autofree char *unfinished = jx_lines_unfinished(task->lines);
    if (unfinished && task->in_folder)
        jx_folder_write(task->in_folder, "\n", 1);
    jx_lines_flush(task->lines);
    g_autofree char *line = g_strconcat("jobexec: ", plain, *plain ? "" : "\n", NULL);
    jx_task_output(task, JX_STDERR, line, strlen(line));
}

void jx_task_quiet_notice(JxTask *task, const char *text)
{
    jx_command_record_notice(record_of(task), task->node->id, text);
}

void jx_task_status(JxTask *task, const char *text)
{
    if (task->run->folder || jx_display_is_live(task->run->display, JX_STDERR))
        replace(&task->status, text ? clean(task, text) : NULL);
}

void jx_task_devices(JxTask *task, const char *const *names)
{
    /* A job's time counts from when it gets its cards, so that no two jobs overlap on a card. */
    if (!task->outcome->devices)
        start_clock(task);
    g_strfreev(task->outcome->devices);
    task->outcome->devices = g_strdupv((char **)names);
    for (char **name = task->outcome->devices; name && *name; name++)
        replace(name, jx_printable(*name));
    jx_command_record_devices(record_of(task), task->node->id, names);
}

void jx_task_image(JxTask *task, const char *name, const char *id)
{
    replace(&task->outcome->image, clean(task, name));
    replace(&task->outcome->image_id, jx_printable(id));
    jx_command_record_image(record_of(task), task->node->id, id);
}

const char *jx_task_key(const JxTask *task)
{
    return task->key;
}

bool jx_task_merges_output(const JxTask *task)
{
    return jx_display_is_merged(task->run->display);
}

void jx_task_release_place(JxTask *task, bool keep_quota)
{
    task->state = WAITING;
    update_reports(task);
    /* A job that has had cards before is between two attempts, and its time runs on. */
    task->keeps_clock = task->outcome->devices != NULL;
    jx_scheduler_release_place(task->run->scheduler, task->node, keep_quota);
    wake(task);
}

void jx_task_request_place(JxTask *task)
{
    jx_scheduler_request_place(task->run->scheduler, task->node);
    wake(task);
}

/* NULL leaves the reason to the scheduler, which knows why a job was cancelled. */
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

static json_t *masked_outputs(const JxTask *task, json_t *outputs)
{
    json_t *masked = json_object_size(outputs) ? json_object() : NULL, *value;
    const char *name;
    json_object_foreach(outputs, name, value) {
        const char *text = json_string_value(value);
        g_autofree char *safe = jx_masker_apply(task->run->settings.masker, text ? text : "");
        json_object_set_new(masked, name, jx_json_text(safe));
    }
    return masked;
}

static void keep_texts(JxTask *task, const char *summary)
{
    JxOutcome *outcome = task->outcome;
    bool failed = jx_outcome_went_wrong(outcome);
    size_t *kept = &task->tasks->tail_bytes[failed];
    if (*kept > MAX_TAIL_BYTES || (!failed && !task->run->folder))
        return;
    /* Masked once more: taking colours out may have put the halves of a secret together. */
    g_autofree char *tail = jx_lines_tail(task->lines);
    outcome->tail = tail ? jx_masker_apply(task->run->settings.masker, tail) : NULL;
    *kept += outcome->tail ? strlen(outcome->tail) : 0;
    if (summary && *summary) {
        outcome->summary = jx_clean_lines(task->run->settings.masker, summary);
        *kept += strlen(outcome->summary);
    }
}

/* A success that could not be written is a failure. */
static void on_saved(const char *error, void *data)
{
    JxTask *task = data;
    if (error)
        replace(&task->outcome->reason, NULL);
    jx_scheduler_finish(task->run->scheduler, task->node,
                        error ? JX_RESULT_FAILURE : JX_RESULT_SUCCESS, error);
    wake(task);
}

void jx_task_finish(JxTask *task, const JxTaskEnd *end)
{
    JxOutcome *outcome = task->outcome;
    jx_code_version_withdraw(task->tasks->code, task);
    jx_lines_flush(task->lines);
    if (task->lost_lines) {
        g_autofree char *text = g_strdup_printf(
            "the reader was behind, so the last lines of %s are left out here", outcome->id);
        jx_display_notice(task->run->display, text);
    }
    const char *error = task->in_folder ? jx_folder_write_error(task->in_folder) : NULL;
    outcome->result = error ? JX_RESULT_FAILURE : end->result;
    outcome->exit_code = end->exit_code;
    outcome->attempts = end->attempts;
    outcome->notes = json_incref(end->notes);
    outcome->timed_out = task->node->timed_out = end->timed_out;
    if (end->began_ms) {
        outcome->started_ms += end->began_ms - task->since_ms;
        task->since_ms = end->began_ms;
    }
    outcome->duration_ms = MAX((end->ended_ms ? end->ended_ms : jx_now()) - task->since_ms, 0);
    /* A wait is no part of a job's time, so a job that ends in its first wait never started. */
    if (task->state == WAITING && !task->has_run && !outcome->devices) {
        outcome->started_ms = outcome->duration_ms = 0;
        replace(&outcome->code, NULL);
    }
    outcome->outputs = masked_outputs(task, end->outputs);
    json_decref(task->node->outputs);
    task->node->outputs = json_incref(end->outputs);
    keep_texts(task, end->summary);
    task->state = FINISHED;
    task->job = NULL;
    g_queue_unlink(&task->tasks->active, &task->link);
    g_clear_pointer(&task->lines, jx_lines_free);

    g_autofree char *reason = error ? g_strdup(error) : reason_for(end);
    if (task->in_folder && outcome->result == JX_RESULT_SUCCESS) {
        /* A success is in the journal before it is shown, and before its dependants start. */
        outcome->reason = clean(task, reason);
        jx_folder_save(task->in_folder, on_saved, task);
        return;
    }
    if (task->in_folder)
        jx_folder_end(task->in_folder);
    jx_scheduler_finish(task->run->scheduler, task->node, outcome->result, reason);
    wake(task);
}

/* What the runner asks */

bool jx_task_has_started(const JxNode *job)
{
    return job->task && job->task->state != QUEUED;
}

bool jx_tasks_any_running(const JxTasks *tasks)
{
    for (const GList *link = tasks->active.head; link; link = link->next) {
        if (((const JxTask *)link->data)->state != STARTING)
            return true;
    }
    return false;
}

bool jx_tasks_have_ended(const JxTasks *tasks)
{
    return has_ended(tasks->run->settings.root);
}

const JxRunProgress *jx_tasks_progress(const JxTasks *tasks)
{
    return &tasks->progress;
}

JxTaskView jx_task_view(const JxNode *node)
{
    const JxTask *task = node->task;
    if (!task || task->state == QUEUED)
        return (JxTaskView){JX_TASK_QUEUED};
    JxTaskView view = {task->has_run ? JX_TASK_RUNNING : JX_TASK_PREPARING,
                       task->outcome,
                       task->status,
                       task->lines,
                       task->since_ms,
                       task->stopping};
    if (task->state == ENDED || task->state == WAITING)
        view.state = task->state == ENDED ? JX_TASK_ENDED : JX_TASK_WAITING;
    return view;
}
