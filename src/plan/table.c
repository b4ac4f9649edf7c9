/* The reports that go to the terminal. */
#include "plan/report.h"

#include "base/units.h"
#include "plan/display.h"
#include "plan/plain.h"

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

void jx_report_append_end(GString *text, const JxRecord *record, bool colour)
{
    g_string_append_printf(text, "jobexec: %s ", record->id);
    jx_append_styled(text, colour, style_of(record->result), jx_result_verb(record->result));
    if (record->started_ms) {
        g_autofree char *time = jx_format_duration(record->duration_ms);
        g_string_append_printf(text, " after %s", time);
    }
    if (record->result != JX_RESULT_SUCCESS)
        g_string_append_printf(text, ": %s", record->reason);
    g_string_append_c(text, '\n');
}

typedef struct {
    guint id, name; /* no name is shown where each is only the id again */
} Widths;

static Widths measure(const GPtrArray *records)
{
    Widths widths = {.id = strlen("JOB")};
    for (guint i = 0; i < records->len; i++) {
        const JxRecord *record = records->pdata[i];
        widths.id = MAX(widths.id, jx_text_width(record->id));
        widths.name = MAX(widths.name, jx_text_width(jx_record_own_name(record)));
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

static void append_row(GString *text, Widths widths, const JxRecord *record, bool colour)
{
    g_autofree char *result = g_strdup_printf("%-9s", jx_result_name(record->result));
    g_autofree char *time =
        record->started_ms ? jx_format_duration(record->duration_ms) : g_strdup("-");
    append_job_cells(text, widths, record->id, jx_record_own_name(record));
    jx_append_styled(text, colour, style_of(record->result), result);
    g_string_append_printf(text, " %7s  %s\n", time, record->reason);
}

static void append_tail(GString *text, const JxRecord *record, bool colour)
{
    g_autofree char *title = g_strdup_printf("The last lines of %s:", record->id);
    g_string_append_c(text, '\n');
    jx_append_styled(text, colour, JX_RED, title);
    g_string_append_c(text, '\n');
    for (const char *line = record->tail, *newline; *line; line = newline + 1) {
        newline = strchr(line, '\n');
        g_string_append_printf(text, "  %.*s\n", (int)(newline - line), line);
    }
}

void jx_report_append_table(GString *text, const JxReport *report, bool colour)
{
    const GPtrArray *records = report->records;
    Widths widths = measure(records);
    g_autoptr(GString) heading = g_string_new(NULL);
    append_job_cells(heading, widths, "JOB", "NAME");
    g_string_append(heading, "RESULT       TIME  REASON");
    g_string_append_c(text, '\n');
    jx_append_styled(text, colour, JX_BOLD, heading->str);
    g_string_append_c(text, '\n');

    for (guint i = 0; i < records->len; i++)
        append_row(text, widths, records->pdata[i], colour);
    for (guint i = 0; i < records->len; i++) {
        const JxRecord *record = records->pdata[i];
        if (jx_record_went_wrong(record) && record->tail)
            append_tail(text, record, colour);
    }

    g_autofree char *counts = jx_tally_format(&report->tally);
    g_autofree char *time = jx_format_duration(report->duration_ms);
    g_string_append(text, "\njobexec: ");
    jx_append_styled(text, colour, style_of(report->result), jx_result_name(report->result));
    g_string_append_printf(text, ": %s in %s\n", counts, time);
}
