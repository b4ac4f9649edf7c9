#include "report/timeline.h"

#include "base/units.h"

#include <string.h>

/* In percent of the timeline. */
static const double MIN_LABELLED_WIDTH = 3, MAX_SLIVER_WIDTH = 0.3;

/* A row of the timeline: a card, or as many jobs with no card as do not overlap. */
typedef struct {
    const char *card; /* or NULL */
    GArray *jobs;     /* of guint: indices of the report's jobs */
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
        const JxOutcome *outcome = report->jobs->pdata[index];
        g_autofree char *time = jx_format_duration(outcome->duration_ms);
        double width = share_of_run(report, outcome->duration_ms);
        fprintf(file,
                "<a class=\"%s%s\" href=\"#job%u\" style=\"left:%.3f%%;width:%.3f%%\" title=\"",
                jx_outcome_state(outcome), width < MAX_SLIVER_WIDTH ? " sliver" : "", index,
                share_of_run(report, outcome->started_ms - report->started_ms), width);
        jx_write_escaped(file, outcome->name);
        fprintf(file, " %s after %s\">",
                outcome->state == JX_OUTCOME_ENDED ? jx_result_verb(outcome->result) : "is running",
                time);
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

void jx_report_write_timeline(FILE *file, const JxReport *report)
{
    g_autoptr(GPtrArray) tracks = lay_out(report->jobs);
    if (tracks->len == 0)
        return;
    fputs("<section><h2>Timeline</h2><div class=\"timeline\">\n", file);
    for (guint i = 0; i < tracks->len; i++)
        write_track(file, report, tracks->pdata[i]);
    write_axis(file, report);
    fputs("</div></section>\n", file);
}
