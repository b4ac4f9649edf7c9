#include "report/report.h"

#include "base/worktree.h"
#include "report/provenance.h"

enum {
    REPORT_VERSION = 1
};

#define JSON_STYLE JSON_REAL_PRECISION(15)

void jx_report_clear(JxReport *report)
{
    g_clear_pointer(&report->title, g_free);
    g_clear_pointer(&report->jobs, g_ptr_array_unref);
    g_clear_pointer(&report->outcomes, g_ptr_array_unref);
    g_clear_pointer(&report->unfinished, g_ptr_array_unref);
}

void jx_write_escaped(FILE *file, const char *text)
{
    g_autoptr(GString) allowed = g_string_new(text);
    /* XML has no way to write U+FFFE and U+FFFF. */
    g_string_replace(allowed, "\xEF\xBF\xBE", "\uFFFD", 0);
    g_string_replace(allowed, "\xEF\xBF\xBF", "\uFFFD", 0);
    g_autofree char *escaped = g_markup_escape_text(allowed->str, -1);
    fputs(escaped, file);
}

/* A job at a time, since JSON values take ten times the memory of their text. */
void jx_report_write_json(FILE *file, const JxReport *report)
{
    g_autofree char *started = jx_format_instant(report->started_ms);
    json_t *unfinished = json_array(), *running = json_array();
    for (guint i = 0; i < report->unfinished->len; i++) {
        const JxOutcome *job = report->unfinished->pdata[i];
        json_array_append_new(unfinished, json_string(job->id));
        if (job->state == JX_OUTCOME_RUNNING)
            json_array_append_new(running, json_string(job->id));
    }
    g_auto(JxProvenance) provenance = jx_provenance_of(report->jobs);
    json_t *head = json_pack(
        "{si ss ss sb ss sf so so}", "version", REPORT_VERSION, "name", report->title, "result",
        jx_result_name(report->result), "finished", report->finished, "started", started, "seconds",
        (double)report->duration_ms / 1000, "unfinished", unfinished, "running", running);
    jx_worktree_describe(head, provenance.code);
    json_object_set_new(head, "mixed_code", json_boolean(provenance.difference));
    fputc('{', file);
    json_dumpf(head, file, JSON_STYLE | JSON_EMBED);
    json_decref(head);

    fputs(", \"jobs\": [", file);
    for (guint i = 0; i < report->outcomes->len; i++) {
        const JxOutcome *outcome = report->outcomes->pdata[i];
        json_auto_t *job = jx_outcome_to_json(outcome);
        g_autofree char *fields = jx_json_dump(job, JSON_STYLE | JSON_EMBED);
        g_autofree char *values = jx_outcome_value_text(outcome->matrix);
        fprintf(file, "%s\n  {%s, \"matrix\": %s}", i ? "," : "", fields, *values ? values : "{}");
    }
    fputs("\n]}\n", file);
}

static void write_attribute(FILE *file, const char *name, const char *value)
{
    fprintf(file, " %s=\"", name);
    jx_write_escaped(file, value);
    fputc('"', file);
}

static void write_time(FILE *file, gint64 milliseconds)
{
    fprintf(file, " time=\"%" G_GINT64_FORMAT ".%03d\"", milliseconds / 1000,
            (int)(milliseconds % 1000));
}

static void write_case(FILE *file, const JxOutcome *outcome)
{
    static const char *const elements[] = {
        [JX_RESULT_SKIPPED] = "skipped",
        [JX_RESULT_CANCELLED] = "error",
        [JX_RESULT_FAILURE] = "failure",
    };
    fputs("    <testcase", file);
    write_attribute(file, "classname", outcome->id);
    write_attribute(file, "name", outcome->name);
    write_time(file, outcome->duration_ms);
    const char *element = elements[outcome->result];
    if (!element) {
        fputs("/>\n", file);
        return;
    }
    fprintf(file, ">\n      <%s", element);
    write_attribute(file, "message", outcome->reason);
    fputc('>', file);
    jx_write_escaped(file, outcome->tail);
    fprintf(file, "</%s>\n    </testcase>\n", element);
}

static void write_totals(FILE *file, const JxReport *report)
{
    write_attribute(file, "name", report->title);
    fprintf(file, " tests=\"%u\" failures=\"%u\" errors=\"%u\" skipped=\"%u\"",
            report->outcomes->len + report->unfinished->len, report->counts.of[JX_RESULT_FAILURE],
            report->counts.of[JX_RESULT_CANCELLED] + report->unfinished->len,
            report->counts.of[JX_RESULT_SKIPPED]);
    write_time(file, report->duration_ms);
}

static void write_property(FILE *file, const char *name, const char *value)
{
    if (!value)
        return;
    fprintf(file, "      <property name=\"%s\"", name);
    write_attribute(file, "value", value);
    fputs("/>\n", file);
}

static void write_properties(FILE *file, const JxReport *report)
{
    g_auto(JxProvenance) provenance = jx_provenance_of(report->jobs);
    if (!provenance.code && !provenance.images->len)
        return;
    json_auto_t *code = json_object();
    jx_worktree_describe(code, provenance.code);
    fputs("    <properties>\n", file);
    write_property(file, "commit", jx_json_string(code, "commit"));
    if (provenance.code)
        write_property(file, "dirty", jx_json_true(code, "dirty") ? "true" : "false");
    for (guint i = 0; i < provenance.images->len; i++)
        write_property(file, "image_id", ((JxOutcome *)provenance.images->pdata[i])->image_id);
    write_property(file, "mixed_code", provenance.difference);
    fputs("    </properties>\n", file);
}

void jx_report_write_junit(FILE *file, const JxReport *report)
{
    g_autofree char *started = jx_format_instant(report->started_ms);
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites", file);
    write_totals(file, report);
    fputs(">\n  <testsuite", file);
    write_totals(file, report);
    write_attribute(file, "timestamp", started);
    fputs(">\n", file);
    write_properties(file, report);
    for (guint i = 0; i < report->outcomes->len; i++)
        write_case(file, report->outcomes->pdata[i]);
    /* JUnit has no result for a whole run, so a killed run would pass without these cases. */
    for (guint i = 0; i < report->unfinished->len; i++) {
        char *id = ((JxOutcome *)report->unfinished->pdata[i])->id;
        write_case(file,
                   &(JxOutcome){.id = id,
                                .name = id,
                                .result = JX_RESULT_CANCELLED,
                                .reason = "it has not ended: the run is under way, or was killed"});
    }
    fputs("  </testsuite>\n</testsuites>\n", file);
}
