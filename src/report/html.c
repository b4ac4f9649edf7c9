/* report.html: one file, with no script and nothing to fetch. */
#include "report/report.h"

#include "base/units.h"

#include <string.h>

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\""
    " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<style>\n"
    ":root{color-scheme:light dark;--page:#f6f7f9;--card:#fff;--text:#1c2330;--faint:#5d6878;"
    "--line:#e1e5eb;--link:#1558c0}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#12151b;--card:#1b2029;--text:#e4e8ee;"
    "--faint:#9aa5b5;--line:#2e3643;--link:#82b4ff}}\n"
    ".success{--tone:#1f8049}.failure{--tone:#cf3434}.cancelled{--tone:#a66a00}"
    ".skipped{--tone:#6c7788}.unfinished{--tone:#2f6bd0}\n"
    "body{margin:0 auto;padding:24px;max-width:1200px;background:var(--page);color:var(--text);"
    "font:14px/1.45 system-ui,sans-serif}\n"
    "h1{margin:0;font-size:22px;overflow-wrap:anywhere}h2{margin:0 0 12px;font-size:15px}\n"
    "h1 .badge{margin-left:10px;font-size:14px;vertical-align:3px}\n"
    "p,small,th,.axis{color:var(--faint)}p{margin:6px 0 0}a{color:var(--link)}\n"
    "section{margin-top:18px;padding:16px 18px;overflow-x:auto;background:var(--card);"
    "border:1px solid var(--line);border-radius:8px}\n"
    ".badge{padding:2px 9px;border-radius:12px;background:var(--tone);color:#fff;font-size:12px;"
    "font-weight:600;white-space:nowrap}\n"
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
    "table{width:100%;min-width:720px;table-layout:fixed;border-collapse:collapse}\n"
    "th{font-size:12px;text-align:left}th:nth-child(2){width:76px}th.time{width:52px}\n"
    "th:nth-child(4){width:12%}th:nth-child(5){width:42%}th:last-child{width:26px}\n"
    "th,td{padding:7px 14px 7px 0;vertical-align:top}\n"
    "td{border-top:1px solid var(--line);overflow-wrap:anywhere}td small{display:block}\n"
    ".time{text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}\n"
    "h2~p{overflow-wrap:anywhere}summary h2{display:inline;color:var(--text)}\n"
    "tr:target{background:var(--page)}\n"
    "summary{color:var(--faint);font-size:12px;cursor:pointer}\n"
    "pre{margin:6px 0 2px;padding:8px 10px;border-radius:4px;background:var(--page);"
    "font:12px/1.4 ui-monospace,monospace;white-space:pre-wrap}\n"
    "</style>\n";

enum {
    /* A longer table starts folded: a browser takes seconds to lay out thousands of rows. */
    MAX_OPEN_ROWS = 500
};

/* In percent of the timeline. */
static const double MIN_LABELLED_WIDTH = 3, MAX_SLIVER_WIDTH = 0.3;

/* A row of the timeline: a card, or as many jobs with no card as do not overlap. */
typedef struct {
    const char *card; /* or NULL */
    GArray *jobs;     /* of guint: places among the outcomes */
    gint64 busy_ms, free_from_ms;
} Track;

static void free_track(void *data)
{
    Track *track = data;
    g_array_unref(track->jobs);
    g_free(track);
}

static void place(GPtrArray *tracks, const char *card, const JxOutcome *outcome, guint index)
{
    Track *track = NULL;
    for (guint i = 0; i < tracks->len && !track; i++) {
        Track *candidate = tracks->pdata[i];
        if (g_strcmp0(candidate->card, card) == 0 &&
            (card || candidate->free_from_ms <= outcome->started_ms))
            track = candidate;
    }
    if (!track) {
        track = g_new(Track, 1);
        *track = (Track){.card = card, .jobs = g_array_new(FALSE, FALSE, sizeof(guint))};
        g_ptr_array_add(tracks, track);
    }
    g_array_append_val(track->jobs, index);
    track->busy_ms += outcome->duration_ms;
    track->free_from_ms = outcome->started_ms + outcome->duration_ms;
}

static int by_start(const void *first, const void *second, void *data)
{
    const GPtrArray *outcomes = data;
    const JxOutcome *a = outcomes->pdata[*(const guint *)first];
    const JxOutcome *b = outcomes->pdata[*(const guint *)second];
    return (a->started_ms > b->started_ms) - (a->started_ms < b->started_ms);
}

/* Cards come first, with habana:2 before habana:10. */
static int by_card(const void *first, const void *second)
{
    const Track *a = *(Track *const *)first, *b = *(Track *const *)second;
    return a->card && b->card ? strverscmp(a->card, b->card) : !a->card - !b->card;
}

static GPtrArray *lay_out(const GPtrArray *outcomes)
{
    g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint i = 0; i < outcomes->len; i++) {
        const JxOutcome *outcome = outcomes->pdata[i];
        if (outcome->started_ms && !outcome->resumed)
            g_array_append_val(order, i);
    }
    g_array_sort_with_data(order, by_start, (void *)outcomes);

    GPtrArray *tracks = g_ptr_array_new_with_free_func(free_track);
    for (guint i = 0; i < order->len; i++) {
        guint index = g_array_index(order, guint, i);
        const JxOutcome *outcome = outcomes->pdata[index];
        if (!outcome->devices || !*outcome->devices)
            place(tracks, NULL, outcome, index);
        for (char **card = outcome->devices; card && *card; card++)
            place(tracks, *card, outcome, index);
    }
    g_ptr_array_sort(tracks, by_card);
    return tracks;
}

static double share_of_run(const JxReport *report, gint64 milliseconds)
{
    return CLAMP(100.0 * (double)milliseconds / (double)MAX(report->duration_ms, 1), 0, 100);
}

static void write_track(FILE *file, const JxReport *report, const Track *track)
{
    fputs("<span>", file);
    jx_write_escaped(file, track->card ? track->card : "no card");
    fputs("</span><div class=\"track\">\n", file);
    for (guint i = 0; i < track->jobs->len; i++) {
        guint index = g_array_index(track->jobs, guint, i);
        const JxOutcome *outcome = report->outcomes->pdata[index];
        g_autofree char *time = jx_format_duration(outcome->duration_ms);
        double width = share_of_run(report, outcome->duration_ms);
        fprintf(file,
                "<a class=\"%s%s\" href=\"#job%u\" style=\"left:%.3f%%;width:%.3f%%\" title=\"",
                jx_result_name(outcome->result), width < MAX_SLIVER_WIDTH ? " sliver" : "", index,
                share_of_run(report, outcome->started_ms - report->started_ms), width);
        jx_write_escaped(file, outcome->name);
        fprintf(file, " %s after %s\">", jx_result_verb(outcome->result), time);
        jx_write_escaped(file, width >= MIN_LABELLED_WIDTH ? outcome->id : NULL);
        fputs("</a>\n", file);
    }
    fputs("</div><small class=\"time\">", file);
    if (track->card)
        fprintf(file, "%.0f%% busy", share_of_run(report, track->busy_ms));
    fputs("</small>\n", file);
}

static void write_axis(FILE *file, const JxReport *report)
{
    static const gint64 round_steps[] = {10,    20,     50,     100,    200,     500,
                                         1000,  2000,   5000,   10000,  15000,   30000,
                                         60000, 120000, 300000, 600000, 1800000, 3600000};
    enum {
        MAX_TICKS = 8
    };
    size_t choice = 0;
    while (choice + 1 < G_N_ELEMENTS(round_steps) &&
           round_steps[choice] * MAX_TICKS < report->duration_ms)
        choice++;
    gint64 step = round_steps[choice];
    while (step * MAX_TICKS < report->duration_ms)
        step *= 2;

    fputs("<span></span><div class=\"axis\">", file);
    for (gint64 tick = 0; share_of_run(report, tick) < 96; tick += step) {
        g_autofree char *label = tick ? jx_format_duration(tick) : g_strdup("0");
        fprintf(file, "<span style=\"left:%.3f%%\">%s</span>", share_of_run(report, tick), label);
    }
    fputs("</div>\n", file);
}

static void write_timeline(FILE *file, const JxReport *report)
{
    g_autoptr(GPtrArray) tracks = lay_out(report->outcomes);
    if (tracks->len == 0)
        return;
    fputs("<section><h2>Timeline</h2><div class=\"timeline\">\n", file);
    for (guint i = 0; i < tracks->len; i++)
        write_track(file, report, tracks->pdata[i]);
    write_axis(file, report);
    fputs("</div></section>\n", file);
}

static void write_details(FILE *file, const char *title, const char *text, bool open)
{
    if (!text)
        return;
    fprintf(file, "<details%s><summary>%s</summary><pre>\n", open ? " open" : "", title);
    jx_write_escaped(file, text);
    fputs("</pre></details>", file);
}

static void write_row(FILE *file, const JxOutcome *outcome, guint index)
{
    fprintf(file, "<tr id=\"job%u\"><td><b>", index);
    jx_write_escaped(file, outcome->id);
    fputs("</b><small>", file);
    jx_write_escaped(file, jx_outcome_own_name(outcome));

    const char *result = jx_result_name(outcome->result);
    g_autofree char *time = outcome->started_ms ? jx_format_duration(outcome->duration_ms) : NULL;
    fprintf(file, "</small><td><span class=\"badge %s\">%s</span><td class=\"time\">%s<td>", result,
            result, time ? time : "");
    g_autoptr(GString) cards = g_string_new(NULL);
    jx_append_cards(cards, outcome->devices);
    jx_write_escaped(file, cards->str);

    fputs("<td>", file);
    jx_write_escaped(file, outcome->reason);
    write_details(file, "Summary", outcome->summary, true);
    write_details(file, "Last lines", outcome->tail, jx_outcome_went_wrong(outcome));
    fputs("<td>", file);
    if (outcome->log) {
        g_autofree char *address = g_uri_escape_string(outcome->log, NULL, FALSE);
        fprintf(file, "<a href=\"logs/%s\">log</a>", address);
    }
    fputc('\n', file);
}

/* Writes the failures, or all the other jobs. */
static void write_table(FILE *file, const JxReport *report, const char *title, bool failures)
{
    guint failed = report->counts.of[JX_RESULT_FAILURE];
    guint count = failures ? failed : report->outcomes->len - failed;
    if (count == 0)
        return;
    fprintf(file,
            "<section><details%s><summary><h2>%s (%u)</h2></summary><table>\n"
            "<tr><th>Job<th>Result<th class=\"time\">Time<th>Cards<th>Reason<th>\n",
            count <= MAX_OPEN_ROWS ? " open" : "", title, count);
    for (guint i = 0; i < report->outcomes->len; i++) {
        const JxOutcome *outcome = report->outcomes->pdata[i];
        if ((outcome->result == JX_RESULT_FAILURE) == failures)
            write_row(file, outcome, i);
    }
    fputs("</table></details></section>\n", file);
}

static void write_unfinished(FILE *file, const GPtrArray *ids)
{
    if (ids->len == 0)
        return;
    fprintf(file, "<section><h2>Not ended (%u)</h2><p>The run is under way, or was killed.<p>",
            ids->len);
    for (guint i = 0; i < ids->len; i++) {
        fputs(i ? ", " : "", file);
        jx_write_escaped(file, ids->pdata[i]);
    }
    fputs("</section>\n", file);
}

void jx_report_write_html(FILE *file, const JxReport *report)
{
    const char *result = report->finished ? jx_result_name(report->result) : "unfinished";
    g_autofree char *totals = jx_result_counts_format(&report->counts);
    g_autofree char *time = jx_format_duration(report->duration_ms);
    g_autofree char *started = jx_format_instant(report->started_ms);

    fprintf(file, "%s<title>%s: ", head, result);
    jx_write_escaped(file, report->title);
    fputs("</title>\n<h1>", file);
    jx_write_escaped(file, report->title);
    fprintf(file, "<span class=\"badge %s\">%s</span></h1>\n<p>%s", result, result, totals);
    if (report->unfinished->len)
        fprintf(file, ", %u not ended", report->unfinished->len);
    fprintf(file, " &middot; %s &middot; started %.10s at %.8s UTC</p>\n", time, started,
            strchr(started, 'T') + 1);

    write_timeline(file, report);
    write_table(file, report, "Failures", true);
    write_table(file, report, report->counts.of[JX_RESULT_FAILURE] ? "Other jobs" : "Jobs", false);
    write_unfinished(file, report->unfinished);
    fputs("</html>\n", file);
}
