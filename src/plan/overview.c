#include "plan/overview.h"

#include "base/loop.h"
#include "base/text.h"
#include "report/live_view.h"
#include "report/strip_ansi.h"

#include <string.h>

enum {
    MAX_QUEUED_ROWS = 5
};

static char *why_queued(const JxNode *job)
{
    for (const JxNode *node = job; node; node = node->parent) {
        for (guint i = 0; node->needs && i < node->needs->len; i++) {
            const JxNode *need = node->needs->pdata[i];
            if (jx_task_view(need).state != JX_TASK_ENDED)
                return g_strconcat("needs ", need->id, NULL);
        }
    }
    return NULL;
}

/* The report */

/* A copy, since the job goes on while the reports are written. */
static JxOutcome *unfinished_outcome(const JxRunSettings *settings, const JxNode *job,
                                     JxTaskView task)
{
    g_autofree char *why = task.outcome ? g_strdup(task.status) : why_queued(job);
    if (!why && task.state == JX_TASK_PREPARING)
        why = g_strdup("starting");
    JxOutcome outcome = {
        .id = jx_printable(job->id),
        .name = jx_clean_line(settings->masker, job->name),
        .reason = why ? jx_printable(why) : NULL,
        .state = task.state == JX_TASK_RUNNING ? JX_OUTCOME_RUNNING : JX_OUTCOME_QUEUED,
        .exit_code = -1,
        .matrix = settings->out ? jx_node_masked_values(job, settings->masker) : NULL,
        .log = g_strdup(task.outcome ? task.outcome->log : NULL),
    };
    if (outcome.state == JX_OUTCOME_RUNNING) {
        outcome.started_ms = task.outcome->started_ms;
        outcome.duration_ms = jx_now() - task.since_ms;
        outcome.devices = g_strdupv(task.outcome->devices);
        outcome.code = g_strdup(task.outcome->code);
        outcome.image = g_strdup(task.outcome->image);
        outcome.image_id = g_strdup(task.outcome->image_id);
    }
    return g_memdup2(&outcome, sizeof outcome);
}

JxReport jx_overview_report(const JxRunSettings *settings, const JxRunProgress *progress)
{
    g_autoptr(GPtrArray) jobs = jx_node_leaves(settings->root);
    JxReport report = {
        .title = jx_clean_line(settings->masker, settings->title),
        .started_ms = progress->started_ms,
        .duration_ms = jx_now() - progress->since_ms,
        .jobs = g_ptr_array_sized_new(jobs->len),
        .outcomes = g_ptr_array_sized_new(jobs->len),
        .unfinished = g_ptr_array_new_with_free_func((GDestroyNotify)jx_outcome_free),
        .counts = progress->counts,
    };
    for (guint i = 0; i < jobs->len; i++) {
        JxTaskView task = jx_task_view(jobs->pdata[i]);
        bool has_ended = task.state == JX_TASK_ENDED;
        JxOutcome *outcome = has_ended ? (JxOutcome *)task.outcome
                                       : unfinished_outcome(settings, jobs->pdata[i], task);
        g_ptr_array_add(has_ended ? report.outcomes : report.unfinished, outcome);
        g_ptr_array_add(report.jobs, outcome);
    }
    return report;
}

/* The live view */

static char *label_of(const JxRunSettings *settings, const JxNode *job)
{
    /* A leg's default name starts with its job's, which the id has said already. */
    const char *name = job->name, *values = strstr(name, " (");
    if (job->matrix && values && g_str_has_prefix(name, job->parent->key))
        name = values + 1;
    g_autofree char *label =
        g_strconcat(job->id, g_str_equal(job->name, job->key) ? NULL : " ", name, NULL);
    return jx_clean_line(settings->masker, label);
}

static JxLiveRow row_of(const JxRunSettings *settings, const JxNode *job, JxTaskView task)
{
    if (task.state == JX_TASK_QUEUED) {
        char *why = why_queued(job);
        return (JxLiveRow){JX_ROW_QUEUED, label_of(settings, job), why ? why : g_strdup("queued")};
    }
    GString *detail = g_string_new(NULL);
    jx_append_cards(detail, task.outcome->devices);
    g_autofree char *unfinished = task.lines ? jx_lines_unfinished(task.lines) : NULL;
    const char *parts[] = {task.is_stopping ? "stopping" : task.status, unfinished};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (parts[i])
            jx_append_item(detail, "  ", parts[i]);
    }
    return (JxLiveRow){
        .state = task.state == JX_TASK_WAITING ? JX_ROW_WAITING
                 : task.is_stopping            ? JX_ROW_STOPPING
                                               : JX_ROW_RUNNING,
        .label = label_of(settings, job),
        .detail = g_string_free(detail, FALSE),
        .elapsed_ms = jx_now() - task.since_ms,
    };
}

char *jx_overview_draw(const JxRunSettings *settings, const JxRunProgress *progress,
                       JxWindow window, bool colour)
{
    g_autoptr(GPtrArray) jobs = jx_node_leaves(settings->root);
    g_autoptr(GArray) rows = jx_live_rows_new();
    JxLiveView view = {
        .total = jobs->len,
        .failed = progress->counts.of[JX_RESULT_FAILURE],
        .elapsed_ms = jx_now() - progress->since_ms,
        .rows = rows,
    };
    for (size_t i = 0; i < G_N_ELEMENTS(progress->counts.of); i++)
        view.ended += progress->counts.of[i];

    /* Running jobs come first, then those that wait, then a few that have not started. */
    static const unsigned order[] = {JX_TASK_RUNNING, JX_TASK_WAITING, JX_TASK_QUEUED};
    guint room = jx_live_view_room(window);
    for (const unsigned *state = order; state < order + G_N_ELEMENTS(order); state++) {
        if (*state == JX_TASK_QUEUED)
            room = MIN(room, rows->len + MAX_QUEUED_ROWS);
        for (guint i = 0; i < jobs->len; i++) {
            JxTaskView task = jx_task_view(jobs->pdata[i]);
            if (*state != (task.state == JX_TASK_PREPARING ? JX_TASK_RUNNING : task.state))
                continue;
            view.running += *state == JX_TASK_RUNNING;
            if (rows->len < room)
                g_array_append_vals(rows, (JxLiveRow[]){row_of(settings, jobs->pdata[i], task)}, 1);
        }
    }
    return jx_live_view_draw(&view, window, colour);
}
