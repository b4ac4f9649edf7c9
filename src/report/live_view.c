#include "report/live_view.h"

#include "base/units.h"
#include "report/style.h"

enum {
    BAR_WIDTH = 20,
    MAX_ROWS = 24,
    MAX_LABEL_WIDTH = 40,
    SPIN_MS = 125,
    OTHER_ROWS = 4,
    OTHER_COLUMNS = 12,
};

static void clear_row(void *data)
{
    JxLiveRow *row = data;
    g_free(row->label);
    g_free(row->detail);
}

GArray *jx_live_rows_new(void)
{
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(JxLiveRow));
    g_array_set_clear_func(rows, clear_row);
    return rows;
}

guint jx_live_view_room(JxWindow window)
{
    /* A third of the window is left to the jobs' output. */
    return CLAMP(window.rows * 2 / 3 - OTHER_ROWS, 0, MAX_ROWS);
}

static char *clock_text(gint64 milliseconds)
{
    gint64 seconds = milliseconds / 1000;
    return seconds < 60 ? g_strdup_printf("%ds", (int)seconds) : jx_format_duration(seconds * 1000);
}

static void append_bar(GString *text, bool colour, const char *style, const char *cell, guint count)
{
    g_autoptr(GString) cells = g_string_new(NULL);
    for (guint i = 0; i < count; i++)
        g_string_append(cells, cell);
    jx_append_styled(text, colour, style, cells->str);
}

/* In a narrow window the bar gives way first. */
static void append_totals(GString *text, const JxLiveView *view, int columns, bool colour)
{
    guint total = view->total, ended = view->ended, failed = view->failed;
    g_autoptr(GString) counts = g_string_new(NULL);
    g_autofree char *time = clock_text(view->elapsed_ms);
    g_string_printf(counts, " %u/%u finished", ended, total);
    if (failed)
        g_string_append_printf(counts, " (%u failed)", failed);
    g_string_append_printf(counts, " · %u running · %u waiting · %s", view->running,
                           total - ended - view->running, time);

    int counts_width = MIN((int)jx_text_width(counts->str), columns);
    guint width = MIN(columns - counts_width, BAR_WIDTH), filled = width * ended / MAX(total, 1);
    append_bar(text, colour, failed ? JX_RED : JX_GREEN, "━", filled);
    append_bar(text, colour, JX_FAINT, "─", width - filled);
    jx_append_cell(text, counts->str, counts_width);
    g_string_append_c(text, '\n');
}

char *jx_live_view_draw(const JxLiveView *view, JxWindow window, bool colour)
{
    static const char *const spinner[] = {"⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"};
    static const struct {
        const char *mark, *style; /* no mark stands for the spinner */
    } looks[] = {
        [JX_ROW_RUNNING] = {NULL, JX_CYAN},
        [JX_ROW_STOPPING] = {NULL, JX_YELLOW},
        [JX_ROW_WAITING] = {"◦", JX_YELLOW},
        [JX_ROW_QUEUED] = {"·", JX_FAINT},
    };
    const GArray *rows = view->rows;
    guint label_width = 0;
    for (guint i = 0; i < rows->len; i++)
        label_width = MAX(label_width, jx_text_width(g_array_index(rows, JxLiveRow, i).label));
    label_width = MIN(label_width, MIN(MAX_LABEL_WIDTH, window.columns / 2U));
    int detail_width = MAX(window.columns - (int)label_width - OTHER_COLUMNS, 0);

    GString *text = g_string_new("\n");
    append_totals(text, view, window.columns, colour);
    for (guint i = 0; i < rows->len; i++) {
        const JxLiveRow *row = &g_array_index(rows, JxLiveRow, i);
        const char *mark = looks[row->state].mark;
        const char *spin = spinner[row->elapsed_ms / SPIN_MS % G_N_ELEMENTS(spinner)];
        g_autofree char *time = row->state == JX_ROW_QUEUED ? NULL : clock_text(row->elapsed_ms);
        g_autoptr(GString) detail = g_string_new(NULL);
        jx_append_cell(detail, row->detail, (guint)detail_width);
        jx_append_styled(text, colour, looks[row->state].style, mark ? mark : spin);
        g_string_append_c(text, ' ');
        jx_append_cell(text, row->label, label_width);
        g_string_append_printf(text, " %6s  ", time ? time : "");
        jx_append_styled(text, colour, JX_FAINT, g_strchomp(detail->str));
        g_string_append_c(text, '\n');
    }
    if (rows->len && view->total > view->ended + rows->len)
        g_string_append_printf(text, "  and %u more\n", view->total - view->ended - rows->len);
    return g_string_free(text, FALSE);
}
