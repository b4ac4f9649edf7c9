#include "report/html.h"

#include "base/units.h"
#include "base/worktree.h"
#include "report/provenance.h"
#include "report/results.h"
#include "report/timeline.h"

#include <string.h>

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n";

static const char style[] =
    "<style>\n"
    ":root{color-scheme:light dark;--page:#f6f7f9;--card:#fff;--text:#1c2330;--faint:#5d6878;"
    "--line:#e1e5eb;--link:#1558c0}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#12151b;--card:#1b2029;--text:#e4e8ee;"
    "--faint:#9aa5b5;--line:#2e3643;--link:#82b4ff}}\n"
    ".success{--tone:#1f8049}.failure{--tone:#cf3434}.cancelled{--tone:#a66a00}"
    ".skipped,.queued{--tone:#6c7788}.unfinished,.running{--tone:#2f6bd0}\n"
    "body{margin:0 auto;padding:24px;max-width:1200px;background:var(--page);color:var(--text);"
    "font:14px/1.45 system-ui,sans-serif}\n"
    "h1{margin:0;font-size:22px;overflow-wrap:anywhere}h2{margin:0 0 12px;font-size:15px}\n"
    "h1 .badge{margin-left:10px;font-size:14px;vertical-align:3px}\n"
    "p,small,th,.axis{color:var(--faint)}p{margin:6px 0 0}a{color:var(--link)}\n"
    "section{margin-top:18px;padding:16px 18px;overflow-x:auto;background:var(--card);"
    "border:1px solid var(--line);border-radius:8px}\n"
    ".badge{padding:2px 9px;border-radius:12px;background:var(--tone);color:#fff;font-size:12px;"
    "font-weight:600;white-space:nowrap}\n"
    ".badge.queued{background:none;box-shadow:inset 0 0 0 1px var(--faint);color:var(--faint)}\n"
    ".warning{margin-top:12px;padding:8px 12px;border-left:4px solid "
    "#a66a00;background:var(--card);"
    "color:var(--text)}\n"
    ".timeline{display:grid;grid-template-columns:max-content 1fr max-content;gap:4px 12px;"
    "align-items:center}\n"
    ".track{position:relative;height:24px;border-radius:4px;background:var(--page)}\n"
    ".track a{position:absolute;top:0;box-sizing:border-box;min-width:2px;height:24px;"
    "overflow:hidden;border-radius:4px;background:var(--tone);box-shadow:0 0 0 .5px var(--card);"
    "color:#fff;font-size:12px;line-height:24px;text-decoration:none;text-indent:6px;"
    "text-overflow:ellipsis;white-space:nowrap}\n"
    ".track a.sliver{min-width:1px;border-radius:0;box-shadow:none}.track a.failure{z-index:1}\n"
    ".track a:hover{filter:brightness(1.15)}\n"
    ".axis{position:relative;height:18px;font-size:12px}\n"
    ".axis span{position:absolute;padding-left:4px;border-left:1px solid var(--faint)}\n"
    "table{width:100%;border-collapse:collapse}th{font-size:12px;text-align:left}\n"
    "th,td{padding:7px 14px 7px 0;vertical-align:top}\n"
    "td{border-top:1px solid var(--line)}td small{display:block}\n"
    "td:first-child,.value{max-width:22em;overflow-wrap:break-word}\n"
    ".value,.time{font-variant-numeric:tabular-nums}.time{text-align:right;white-space:nowrap}\n"
    ".reason{width:35%;min-width:14em;overflow-wrap:anywhere}\n"
    "th button{padding:0;border:0;background:none;color:inherit;font:inherit;cursor:pointer}\n"
    "th[aria-sort]{color:var(--text);white-space:nowrap}\n"
    "[aria-sort=ascending] button:after{content:' \\25B2'}"
    "[aria-sort=descending] button:after{content:' \\25BC'}\n"
    "h3{margin:14px 0 0;font-size:14px}h3 a{margin-left:8px;font-weight:400}\n"
    "p,h3{overflow-wrap:anywhere}summary h2{display:inline;color:var(--text)}\n"
    "tr:target{background:var(--page)}\n"
    "summary{color:var(--faint);font-size:12px;cursor:pointer}\n"
    "pre{margin:6px 0 2px;padding:8px 10px;border-radius:4px;background:var(--page);"
    "font:12px/1.4 ui-monospace,monospace;white-space:pre-wrap}\n"
    "</style>\n";

/* Numbers sort as numbers and before text, and empty cells stay last. */
static const char script[] =
    "const text = new Intl.Collator(undefined, {numeric: true});\n"
    "const heads = [...document.querySelectorAll('th')];\n"
    "const body = document.querySelector('tbody');\n"
    "heads.forEach((head, column) => head.onclick = () => {\n"
    "  const sign = head.getAttribute('aria-sort') == 'ascending' ? -1 : 1;\n"
    "  heads.forEach(other => other.removeAttribute('aria-sort'));\n"
    "  head.setAttribute('aria-sort', sign > 0 ? 'ascending' : 'descending');\n"
    "  const rows = [...body.rows].map(row => {\n"
    "    const cell = row.cells[column], key = (cell.dataset.key ?? cell.textContent).trim();\n"
    "    return {row, key, rank: key == '' ? 2 : isNaN(key) ? 1 : 0};\n"
    "  });\n"
    "  rows.sort((a, b) => a.rank - b.rank ||\n"
    "    sign * (a.rank ? text.compare(a.key, b.key) : a.key - b.key));\n"
    "  body.textContent = '';\n"
    "  rows.forEach(({row}) => body.append(row));\n"
    "});\n";

enum {
    MAX_CELL_LENGTH = 200, /* characters; results.csv has the rest */
    MAX_NAMED_IMAGES = 8,
    /* A longer table starts folded: a browser takes seconds to lay out thousands of rows. */
    MAX_OPEN_ROWS = 500
};

static void write_details(FILE *file, const char *title, const char *text, bool open)
{
    if (!text)
        return;
    fprintf(file, "<details%s><summary>%s</summary><pre>\n", open ? " open" : "", title);
    jx_write_escaped(file, text);
    fputs("</pre></details>", file);
}

static void write_log_link(FILE *file, const JxOutcome *job)
{
    g_autofree char *address = job->log ? g_uri_escape_string(job->log, NULL, FALSE) : NULL;
    if (address)
        fprintf(file, "<a href=\"logs/%s\">log</a>", address);
}

static void open_section(FILE *file, const char *title, guint count)
{
    fprintf(file, "<section><details%s><summary><h2>%s (%u)</h2></summary>\n",
            count <= MAX_OPEN_ROWS ? " open" : "", title, count);
}

static void write_failures(FILE *file, const JxReport *report)
{
    if (!report->counts.of[JX_RESULT_FAILURE])
        return;
    open_section(file, "Failures", report->counts.of[JX_RESULT_FAILURE]);
    for (guint i = 0; i < report->outcomes->len; i++) {
        const JxOutcome *job = report->outcomes->pdata[i];
        if (job->result != JX_RESULT_FAILURE)
            continue;
        fputs("<h3>", file);
        jx_write_escaped(file, job->id);
        fputs(*jx_outcome_own_name(job) ? ": " : "", file);
        jx_write_escaped(file, jx_outcome_own_name(job));
        write_log_link(file, job);
        fputs("</h3><p>", file);
        jx_write_escaped(file, job->reason);
        fputs("</p>", file);
        write_details(file, "Last lines", job->tail, true);
    }
    fputs("</details></section>\n", file);
}

/* The table of all jobs */

static void write_heading(FILE *file, const char *class, const char *title)
{
    fprintf(file, "<th class=\"%s\"><button>", class);
    jx_write_escaped(file, title);
    fputs("</button>", file);
}

/* The matrix values, or the outputs. Their headings if `job` is NULL. */
static void write_columns(FILE *file, const JxResults *results, bool values, const JxOutcome *job)
{
    for (guint i = 0; i < results->columns->len; i++) {
        const JxColumn *column = &g_array_index(results->columns, JxColumn, i);
        if ((column->kind == JX_COLUMN_VALUE) != values)
            continue;
        if (!job) {
            write_heading(file, "value", column->title);
            continue;
        }
        g_autofree char *cell = jx_results_cell(results, column, job);
        if (g_utf8_strlen(cell, -1) > MAX_CELL_LENGTH)
            memcpy(g_utf8_offset_to_pointer(cell, MAX_CELL_LENGTH - 3), "...", sizeof "...");
        fputs(*cell ? "<td class=\"value\">" : "<td>", file);
        jx_write_escaped(file, cell);
    }
}

static void write_row(FILE *file, const JxResults *results, const JxOutcome *job, guint index,
                      bool with_code)
{
    fprintf(file, "<tr id=\"job%u\"><td data-key=\"%u\"><b>", index, index);
    jx_write_escaped(file, job->id);
    fputs("</b><small>", file);
    /* A leg's default name only repeats its values. */
    bool repeats = job->matrix && g_str_has_suffix(job->name, ")");
    jx_write_escaped(file, repeats ? NULL : jx_outcome_own_name(job));
    fputs("</small>", file);
    write_columns(file, results, true, job);

    const char *state = jx_outcome_state(job);
    fprintf(file, "<td><span class=\"badge %s\">%s</span><td class=\"time\"", state, state);
    g_autofree char *time = jx_format_duration(job->duration_ms);
    if (job->started_ms)
        fprintf(file, " data-key=\"%" G_GINT64_FORMAT "\"", job->duration_ms);
    fprintf(file, ">%s", job->started_ms ? time : "");
    write_columns(file, results, false, job);

    g_autoptr(GString) cards = g_string_new(NULL);
    jx_append_cards(cards, job->devices);
    fputs("<td>", file);
    jx_write_escaped(file, cards->str);
    fputs("<td class=\"reason\">", file);
    jx_write_escaped(file, job->reason);
    g_autofree char *code = with_code && job->code ? jx_worktree_format(job->code) : NULL;
    if (code) {
        fputs("<small>", file);
        jx_write_escaped(file, code);
        fputs("</small>", file);
    }
    write_details(file, "Summary", job->summary, true);
    if (job->result != JX_RESULT_FAILURE)
        write_details(file, "Last lines", job->tail, job->timed_out);
    fputs("<td>", file);
    write_log_link(file, job);
    fputc('\n', file);
}

static void write_jobs(FILE *file, const JxReport *report, bool with_code)
{
    g_auto(JxResults) results = jx_results_of(report->jobs);
    open_section(file, "Jobs", report->jobs->len);
    fputs("<table><thead><tr>", file);
    write_heading(file, "", "Job");
    write_columns(file, &results, true, NULL);
    write_heading(file, "", "Result");
    write_heading(file, "time", "Time");
    write_columns(file, &results, false, NULL);
    write_heading(file, "", "Cards");
    write_heading(file, "", "Reason");
    write_heading(file, "", "Log");
    fputs("<tbody>\n", file);
    for (guint i = 0; i < report->jobs->len; i++)
        write_row(file, &results, report->jobs->pdata[i], i, with_code);
    fputs("</table></details></section>\n", file);
}

/* The top of the page */

/* The policy lets our own script run, by its digest, and no other. */
static void write_policy(FILE *file)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize length = sizeof digest;
    g_checksum_update(sum, (const guchar *)script, -1);
    g_checksum_get_digest(sum, digest, &length);
    g_autofree char *encoded = g_base64_encode(digest, length);
    fprintf(file,
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "style-src 'unsafe-inline'; script-src 'sha256-%s'\">\n",
            encoded);
}

static void write_totals(FILE *file, const JxReport *report)
{
    g_autofree char *totals = jx_result_counts_format(&report->counts);
    g_autofree char *time = jx_format_duration(report->duration_ms);
    g_autofree char *started = jx_format_instant(report->started_ms);
    guint running = 0;
    for (guint i = 0; i < report->unfinished->len; i++)
        running += ((JxOutcome *)report->unfinished->pdata[i])->state == JX_OUTCOME_RUNNING;
    fprintf(file, "<p>%s", totals);
    if (report->unfinished->len)
        fprintf(file, ", %u running, %u queued", running, report->unfinished->len - running);
    fprintf(file, " &middot; %s &middot; started %.10s at %.8s UTC</p>\n", time, started,
            strchr(started, 'T') + 1);
    g_autofree char *now = jx_format_instant(report->started_ms + report->duration_ms);
    if (!report->finished)
        fprintf(file,
                "<p>As of %.8s UTC. The run is under way, or was killed; reload for news.</p>\n",
                strchr(now, 'T') + 1);
}

static void write_provenance(FILE *file, const JxProvenance *provenance)
{
    g_autofree char *code = provenance->code ? jx_worktree_format(provenance->code) : NULL;
    g_autoptr(GString) line = g_string_new(code);
    for (guint i = 0; i < MIN(provenance->images->len, MAX_NAMED_IMAGES); i++) {
        const JxOutcome *job = provenance->images->pdata[i];
        g_autofree char *id = jx_short_image_id(job->image_id);
        g_string_append_printf(line, "%simage %s%s%s", line->len ? " · " : "",
                               job->image ? job->image : "", job->image ? " " : "", id);
    }
    fputs("<p>", file);
    jx_write_escaped(file, line->str);
    fputs(provenance->images->len > MAX_NAMED_IMAGES ? " and more</p>\n" : "</p>\n", file);
    if (provenance->difference) {
        fputs("<p class=\"warning\"><b>Warning:</b> ", file);
        jx_write_escaped(file, provenance->difference);
        fputs("</p>\n", file);
    }
}

void jx_report_write_html(FILE *file, const JxReport *report)
{
    const char *result = report->finished ? jx_result_name(report->result) : "unfinished";
    g_auto(JxProvenance) provenance = jx_provenance_of(report->jobs);
    fputs(head, file);
    write_policy(file);
    fprintf(file, "%s<title>%s: ", style, result);
    jx_write_escaped(file, report->title);
    fputs("</title>\n<h1>", file);
    jx_write_escaped(file, report->title);
    fprintf(file, "<span class=\"badge %s\">%s</span></h1>\n", result, result);
    write_totals(file, report);
    write_provenance(file, &provenance);

    jx_report_write_timeline(file, report);
    write_failures(file, report);
    write_jobs(file, report, provenance.difference != NULL);
    fprintf(file, "<script>%s</script>\n</html>\n", script);
}
