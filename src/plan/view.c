/* The live view: the totals, the jobs under way, and the next ones to come. Jobs that have ended
 * stand above it, as lines of their own. */
#include "plan/private.h"

#include "base/text.h"
#include "base/units.h"
#include "plan/plain.h"

#include <string.h>

enum {
    BAR_WIDTH = 20,
    MAX_ROWS = 24,
    MAX_QUEUED_ROWS = 5,
    MAX_LABEL_WIDTH = 40,
    SPIN_MS = 125,
};

typedef struct {
    const char *mark, *style;
    char *label, *time, *detail;
} Row;

static void clear_row(void *data)
{
    Row *row = data;
    g_free(row->label);
    g_free(row->time);
    g_free(row->detail);
}

static char *label_of(const JxRunner *runner, const JxNode *job)
{
    if (g_str_equal(job->name, job->key))
        return jx_runner_clean(runner, job->id);
    /* A leg's default name starts with its job's, which the id has said already. */
    const char *name = job->name, *values = strstr(name, " (");
    if (job->matrix && values && g_str_has_prefix(name, job->parent->key))
        name = values + 1;
    g_autofree char *label = g_strconcat(job->id, " ", name, NULL);
    return jx_runner_clean(runner, label);
}

static char *clock_text(gint64 milliseconds)
{
    gint64 seconds = milliseconds / 1000;
    return seconds < 60 ? g_strdup_printf("%ds", (int)seconds) : jx_format_duration(seconds * 1000);
}

static Row active_row(const JxTask *task)
{
    static const char *const spinner[] = {"⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"};
    const JxActivity *activity = task->activity;
    gint64 elapsed = jx_now() - activity->since_ms;
    GString *detail = g_string_new(NULL);
    jx_append_cards(detail, task->record->devices);
    g_autofree char *unfinished = jx_lines_unfinished(activity->lines);
    const char *parts[] = {activity->stopping ? "stopping" : activity->status, unfinished};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (parts[i])
            jx_append_item(detail, "  ", parts[i]);
    }
    return (Row){
        .mark = activity->aside ? "◦" : spinner[elapsed / SPIN_MS % G_N_ELEMENTS(spinner)],
        .style = activity->aside || activity->stopping ? JX_YELLOW : JX_CYAN,
        .label = label_of(task->runner, task->node),
        .time = clock_text(elapsed),
        .detail = g_string_free(detail, FALSE),
    };
}

static char *what_holds_up(const JxNode *job)
{
    for (const JxNode *node = job; node; node = node->parent) {
        for (guint i = 0; node->needs && i < node->needs->len; i++) {
            const JxNode *need = node->needs->pdata[i];
            if (!need->task || !need->task->ended)
                return g_strconcat("needs ", need->id, NULL);
        }
    }
    return g_strdup("queued");
}

static GArray *choose_rows(const JxRunner *runner, const GPtrArray *jobs, guint room)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(Row));
    g_array_set_clear_func(rows, clear_row);
    for (int aside = 0; aside <= 1; aside++) {
        for (const GList *link = runner->active.head; link && rows->len < room; link = link->next) {
            const JxTask *task = link->data;
            if (task->activity->aside == aside)
                g_array_append_vals(rows, (Row[]){active_row(task)}, 1);
        }
    }
    room = MIN(room, rows->len + MAX_QUEUED_ROWS);
    for (guint i = 0; i < jobs->len && rows->len < room; i++) {
        const JxNode *job = jobs->pdata[i];
        if (job->task && job->task->record)
            continue;
        Row row = {"·", JX_FAINT, label_of(runner, job), g_strdup(""), what_holds_up(job)};
        g_array_append_val(rows, row);
    }
    return rows;
}

static void append_bar(GString *text, bool colour, const char *style, const char *cell, guint count)
{
    g_autoptr(GString) cells = g_string_new(NULL);
    for (guint i = 0; i < count; i++)
        g_string_append(cells, cell);
    jx_append_styled(text, colour, style, cells->str);
}

/* In a narrow window the bar gives way first. */
static void append_totals(GString *text, const JxRunner *runner, guint total, guint ended,
                          int columns, bool colour)
{
    guint running = 0, failed = runner->tally.of[JX_RESULT_FAILURE];
    for (const GList *link = runner->active.head; link; link = link->next)
        running += !((JxTask *)link->data)->activity->aside;

    g_autoptr(GString) counts = g_string_new(NULL);
    g_autofree char *time = clock_text(jx_now() - runner->since_ms);
    g_string_printf(counts, " %u/%u finished", ended, total);
    if (failed)
        g_string_append_printf(counts, " (%u failed)", failed);
    g_string_append_printf(counts, " · %u running · %u waiting · %s", running,
                           total - ended - running, time);

    int counts_width = MIN((int)jx_text_width(counts->str), columns);
    guint width = MIN(columns - counts_width, BAR_WIDTH), filled = width * ended / MAX(total, 1);
    append_bar(text, colour, failed ? JX_RED : JX_GREEN, "━", filled);
    append_bar(text, colour, JX_FAINT, "─", width - filled);
    jx_append_cell(text, counts->str, counts_width);
    g_string_append_c(text, '\n');
}

char *jx_runner_view(const JxRunner *runner, JxWindow window)
{
    enum {
        OTHER_ROWS = 4,
        OTHER_COLUMNS = 12
    };
    bool colour = jx_display_has_colour(runner->display, JX_STDERR);
    g_autoptr(GPtrArray) jobs = jx_node_leaves(runner->settings.root);
    guint ended = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(runner->tally.of); i++)
        ended += runner->tally.of[i];
    /* A third of the window is left to the jobs' output. */
    int room = CLAMP(window.rows * 2 / 3 - OTHER_ROWS, 0, MAX_ROWS);
    g_autoptr(GArray) rows = choose_rows(runner, jobs, (guint)room);

    guint label_width = 0;
    for (guint i = 0; i < rows->len; i++)
        label_width = MAX(label_width, jx_text_width(g_array_index(rows, Row, i).label));
    label_width = MIN(label_width, MIN(MAX_LABEL_WIDTH, window.columns / 2U));
    int detail_width = MAX(window.columns - (int)label_width - OTHER_COLUMNS, 0);

    GString *text = g_string_new("\n");
    append_totals(text, runner, jobs->len, ended, window.columns, colour);
    for (guint i = 0; i < rows->len; i++) {
        const Row *row = &g_array_index(rows, Row, i);
        g_autoptr(GString) detail = g_string_new(NULL);
        jx_append_cell(detail, row->detail, (guint)detail_width);
        jx_append_styled(text, colour, row->style, row->mark);
        g_string_append_c(text, ' ');
        jx_append_cell(text, row->label, label_width);
        g_string_append_printf(text, " %6s  ", row->time);
        jx_append_styled(text, colour, JX_FAINT, g_strchomp(detail->str));
        g_string_append_c(text, '\n');
    }
    if (room && jobs->len > ended + rows->len)
        g_string_append_printf(text, "  and %u more\n", jobs->len - ended - rows->len);
    return g_string_free(text, FALSE);
}
