#include "report/table.h"

#include "base/units.h"
#include "report/style.h"

#include <string.h>

enum {
    MAX_NAME_WIDTH = 48
};

static const char *style_of(JxResult result)
{
    static const char *const styles[] = {
        [JX_RESULT_SKIPPED] = JX_FAINT,
        [JX_RESULT_SUCCESS] = JX_GREEN,
        [JX_RESULT_CANCELLED] = JX_YELLOW,
        [JX_RESULT_FAILURE] = JX_RED,
    };
    return styles[result];
}

void jx_report_append_end(GString *text, const JxOutcome *outcome, bool colour)
{
    g_string_append_printf(text, "jobexec: %s ", outcome->id);
    jx_append_styled(text, colour, style_of(outcome->result), jx_result_verb(outcome->result));
    if (outcome->started_ms) {
        g_autofree char *time = jx_format_duration(outcome->duration_ms);
        g_string_append_printf(text, " after %s", time);
    }
    if (outcome->result != JX_RESULT_SUCCESS)
        g_string_append_printf(text, ": %s", outcome->reason);
    g_string_append_c(text, '\n');
}

typedef struct {
    guint id, name; /* `name` is 0 if every name only repeats the id */
} Widths;

static Widths measure(const GPtrArray *outcomes)
{
    Widths widths = {.id = strlen("JOB")};
    for (guint i = 0; i < outcomes->len; i++) {
        const JxOutcome *outcome = outcomes->pdata[i];
        widths.id = MAX(widths.id, jx_text_width(outcome->id));
        widths.name = MAX(widths.name, jx_text_width(jx_outcome_own_name(outcome)));
    }
    if (widths.name)
        widths.name = CLAMP(widths.name, strlen("NAME"), MAX_NAME_WIDTH);
    return widths;
}

static void append_job_cells(GString *text, Widths widths, const char *id, const char *name)
{
    jx_append_cell(text, id, widths.id + 2);
    if (widths.name) {
        jx_append_cell(text, name, widths.name);
        g_string_append(text, "  ");
    }
}

static void append_row(GString *text, Widths widths, const JxOutcome *outcome, bool colour)
{
    g_autofree char *result = g_strdup_printf("%-9s", jx_result_name(outcome->result));
    g_autofree char *time =
        outcome->started_ms ? jx_format_duration(outcome->duration_ms) : g_strdup("-");
    append_job_cells(text, widths, outcome->id, jx_outcome_own_name(outcome));
    jx_append_styled(text, colour, style_of(outcome->result), result);
    g_string_append_printf(text, " %7s  %s\n", time, outcome->reason);
}

static void append_tail(GString *text, const JxOutcome *outcome, bool colour)
{
    g_autofree char *title = g_strdup_printf("The last lines of %s:", outcome->id);
    g_string_append_c(text, '\n');
    jx_append_styled(text, colour, JX_RED, title);
    g_string_append_c(text, '\n');
    for (const char *line = outcome->tail, *newline; *line; line = newline + 1) {
        newline = strchr(line, '\n');
        g_string_append_printf(text, "  %.*s\n", (int)(newline - line), line);
    }
}

void jx_report_append_table(GString *text, const JxReport *report, bool colour)
{
    const GPtrArray *outcomes = report->outcomes;
    Widths widths = measure(outcomes);
    g_autoptr(GString) heading = g_string_new(NULL);
    append_job_cells(heading, widths, "JOB", "NAME");
    g_string_append(heading, "RESULT       TIME  REASON");
    g_string_append_c(text, '\n');
    jx_append_styled(text, colour, JX_BOLD, heading->str);
    g_string_append_c(text, '\n');

    for (guint i = 0; i < outcomes->len; i++)
        append_row(text, widths, outcomes->pdata[i], colour);
    for (guint i = 0; i < outcomes->len; i++) {
        const JxOutcome *outcome = outcomes->pdata[i];
        if (jx_outcome_went_wrong(outcome) && outcome->tail)
            append_tail(text, outcome, colour);
    }

    g_autofree char *totals = jx_result_counts_format(&report->counts);
    g_autofree char *time = jx_format_duration(report->duration_ms);
    g_string_append(text, "\njobexec: ");
    jx_append_styled(text, colour, style_of(report->result), jx_result_name(report->result));
    g_string_append_printf(text, ": %s in %s\n", totals, time);
}
