#include "record/summary.h"

#include <stdlib.h>
#include <string.h>

#define FORMAT_VERSION "1"

static const char *const STATE_NAMES[] = {"queued",    "running", "success", "failure",
                                          "cancelled", "skipped", NULL};

const char *jx_state_name(JxJobState state)
{
    return STATE_NAMES[state];
}

JxJobState jx_summary_state(const JxSummary *summary)
{
    JxJobState state = JX_STATE_QUEUED;
    while (state < JX_STATE_SKIPPED && !jx_summary_is(summary, JX_FIELD_STATE, STATE_NAMES[state]))
        state++;
    return state;
}

bool jx_summary_has_ended(const JxSummary *summary)
{
    return jx_summary_state(summary) > JX_STATE_RUNNING;
}

gint64 jx_summary_number(const JxSummary *summary, JxField field)
{
    /* The bounds keep the arithmetic on a damaged number from overflowing. */
    gint64 number = summary->of[field] ? strtoll(summary->of[field], NULL, 10) : 0;
    return CLAMP(number, 0, (gint64)1 << 47);
}

bool jx_summary_is(const JxSummary *summary, JxField field, const char *text)
{
    return g_strcmp0(summary->of[field], text) == 0;
}

gint64 jx_summary_duration(const JxSummary *summary)
{
    if (jx_summary_state(summary) == JX_STATE_RUNNING)
        return MAX((g_get_real_time() / 1000) - jx_summary_number(summary, JX_FIELD_STARTED), 0);
    return summary->of[JX_FIELD_DURATION] ? jx_summary_number(summary, JX_FIELD_DURATION) : -1;
}

bool jx_is_job_id(const char *text)
{
    return strspn(text, "0123456789abcdef") == JX_ID_LENGTH &&
           (!text[JX_ID_LENGTH] || text[JX_ID_LENGTH] == '/');
}

void jx_summary_append_line(GString *text, const JxSummary *summary)
{
    g_string_append(text, FORMAT_VERSION);
    for (JxField field = 0; field < JX_FIELD_COUNT; field++)
        g_string_append(g_string_append_c(text, '\t'),
                        summary->of[field] ? summary->of[field] : "");
    g_string_append_c(text, '\n');
}

JxSummaries *jx_summaries_new(void)
{
    JxSummaries summaries = {g_ptr_array_new_with_free_func(g_free),
                             g_hash_table_new(g_str_hash, g_str_equal),
                             g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&summaries, sizeof summaries);
}

void jx_summaries_free(JxSummaries *summaries)
{
    g_ptr_array_unref(summaries->all);
    g_hash_table_unref(summaries->by_id);
    g_ptr_array_unref(summaries->texts);
    g_free(summaries);
}

static bool parse_line(char *line, const char *end, JxSummary *summary)
{
    unsigned char bits = 0, has_control = 0;
    for (const unsigned char *at = (unsigned char *)line; at < (const unsigned char *)end; at++) {
        bits |= *at;
        has_control |= (*at < ' ') & (*at != '\t');
    }
    if (has_control || (bits > 127 && !g_utf8_validate(line, -1, NULL)) ||
        !g_str_equal(strsep(&line, "\t"), FORMAT_VERSION))
        return false;
    for (JxField field = 0; field < JX_FIELD_COUNT; field++) {
        const char *value = strsep(&line, "\t");
        if (!value)
            return false;
        summary->of[field] = *value ? value : NULL;
    }
    return !line && summary->of[JX_FIELD_ID] && jx_is_job_id(summary->of[JX_FIELD_ID]) &&
           summary->of[JX_FIELD_STATE] && g_strv_contains(STATE_NAMES, summary->of[JX_FIELD_STATE]);
}

JxSummary *jx_summaries_parse(JxSummaries *summaries, char *text, size_t length)
{
    g_ptr_array_add(summaries->texts, text);
    JxSummary *last = NULL, parsed;
    for (char *line = text, *end; (end = memchr(line, '\n', text + length - line));
         line = end + 1) {
        *end = '\0';
        if (!parse_line(line, end, &parsed))
            continue;
        last = g_hash_table_lookup(summaries->by_id, parsed.of[JX_FIELD_ID]);
        if (!last) {
            g_ptr_array_add(summaries->all, last = g_new(JxSummary, 1));
            g_hash_table_insert(summaries->by_id, (char *)parsed.of[JX_FIELD_ID], last);
        }
        *last = parsed;
    }
    return last;
}

void jx_summaries_set(JxSummaries *summaries, JxSummary *summary, JxField field, char *value)
{
    g_ptr_array_add(summaries->texts, value);
    summary->of[field] = value;
}
