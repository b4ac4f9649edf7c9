/* `jobexec jobs`: lists this user's commands, or the jobs within one. */
#include "command.h"

#include "base/columns.h"
#include "base/files.h"
#include "base/units.h"
#include "record/history.h"
#include "report/outcome.h"
#include "session/session.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LONGEST_NAME = 40, /* characters, in the table */
    MOST_ROWS_WITHIN = 16,
};

/* JSON. It is written as text, since building 10,000 objects takes several times as long. */

static void append_string(GString *out, const char *text, size_t length)
{
    /* A summary has no control characters. */
    g_string_append_c(out, '"');
    for (const char *end = text + length; text < end; text++) {
        if (*text == '"' || *text == '\\')
            g_string_append_c(out, '\\');
        g_string_append_c(out, *text);
    }
    g_string_append_c(out, '"');
}

static void append_text(GString *out, const char *before, const char *text)
{
    g_string_append(out, before);
    if (text)
        append_string(out, text, strlen(text));
    else
        g_string_append(out, "null");
}

static void append_instant(GString *out, const char *before, const JxSummary *job, JxField field)
{
    g_autofree char *text =
        job->of[field] ? jx_format_instant(jx_summary_number(job, field)) : NULL;
    append_text(out, before, text);
}

static void append_object(GString *out, const JxSummary *job)
{
    const char *const *of = job->of;
    char code[24] = "null", seconds[32] = "null";
    gint64 duration = jx_summary_duration(job);
    if (of[JX_FIELD_EXIT_CODE])
        g_snprintf(code, sizeof code, "%" G_GINT64_FORMAT,
                   jx_summary_number(job, JX_FIELD_EXIT_CODE));
    if (duration >= 0)
        g_snprintf(seconds, sizeof seconds, "%" G_GINT64_FORMAT ".%03d", duration / 1000,
                   (int)(duration % 1000));

    append_text(out, "{\"id\":", of[JX_FIELD_ID]);
    append_text(out, ",\"name\":", of[JX_FIELD_NAME]);
    append_text(out, ",\"state\":", of[JX_FIELD_STATE]);
    g_string_append(g_string_append(out, ",\"exit_code\":"), code);
    append_text(out, ",\"reason\":", of[JX_FIELD_REASON]);
    g_string_append(out, ",\"devices\":[");
    for (const char *device = of[JX_FIELD_DEVICES]; device;) {
        const char *space = strchr(device, ' ');
        append_string(out, device, strcspn(device, " "));
        g_string_append(out, space ? "," : "");
        device = space ? space + 1 : NULL;
    }
    append_instant(out, "],\"submitted\":", job, JX_FIELD_SUBMITTED);
    append_instant(out, ",\"started\":", job, JX_FIELD_STARTED);
    g_string_append(g_string_append(out, ",\"seconds\":"), seconds);
    append_text(out, ",\"command\":", of[JX_FIELD_COMMAND]);
    append_text(out, ",\"commit\":", of[JX_FIELD_COMMIT]);
    const char *dirty = jx_summary_is(job, JX_FIELD_DIRTY, "true") ? "true" : "false";
    g_string_append(g_string_append(out, ",\"dirty\":"), of[JX_FIELD_DIRTY] ? dirty : "null");
    append_text(out, ",\"image_id\":", of[JX_FIELD_IMAGE]);
    g_string_append_c(out, '}');
}

static GString *as_json(const GPtrArray *jobs)
{
    GString *out = g_string_new("{\"jobs\":[");
    for (guint i = 0; i < jobs->len; i++)
        append_object(g_string_append(out, i ? ",\n" : "\n"), jobs->pdata[i]);
    return g_string_append(out, "]}\n");
}

/* The table */

static void append_cell(GString *out, const char *text)
{
    g_string_append(g_string_append_c(out, '\t'), text ? text : "-");
}

static void append_row(GString *out, const JxSummary *job, gint64 now)
{
    const char *const *of = job->of;
    gint64 duration = jx_summary_duration(job);
    g_autofree char *time = duration >= 0 ? jx_format_duration(duration) : NULL;
    gint64 age_s = MAX(now - jx_summary_number(job, JX_FIELD_SUBMITTED), 0) / 1000;
    g_autofree char *age = jx_format_duration(MAX(age_s, 1) * 1000);
    g_string_append(out, of[JX_FIELD_ID]);
    append_cell(out, of[JX_FIELD_STATE]);
    g_auto(GStrv) devices = g_strsplit(of[JX_FIELD_DEVICES] ? of[JX_FIELD_DEVICES] : "-", " ", 0);
    jx_append_cards(g_string_append_c(out, '\t'), devices);
    append_cell(out, age);
    g_string_append(out, " ago");
    append_cell(out, time);

    const char *name = of[JX_FIELD_NAME] ? of[JX_FIELD_NAME] : "-";
    bool is_long = g_utf8_strlen(name, -1) > LONGEST_NAME;
    g_string_append_len(g_string_append_c(out, '\t'), name,
                        is_long ? g_utf8_offset_to_pointer(name, LONGEST_NAME - 1) - name : -1);
    g_string_append(out, is_long ? "…" : "");
    if (of[JX_FIELD_REASON])
        append_cell(out, of[JX_FIELD_REASON]);
    else if (jx_summary_number(job, JX_FIELD_EXIT_CODE))
        g_string_append(g_string_append(out, "\texit code "), of[JX_FIELD_EXIT_CODE]);
    g_string_append_c(out, '\n');
}

/* The jobs within a command whose ids start with `id` and a slash. Groups of legs are left out. */
static GPtrArray *jobs_within(JxHistory *history, const JxSummary *command, const char *id)
{
    const GPtrArray *all = history->summaries->all;
    guint first = all->len;
    jx_history_read_jobs(history, command);
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = first; i < all->len; i++)
        g_hash_table_add(groups, g_path_get_dirname(((JxSummary *)all->pdata[i])->of[JX_FIELD_ID]));
    GPtrArray *jobs = g_ptr_array_new();
    for (guint i = first; i < all->len; i++) {
        const char *own = ((JxSummary *)all->pdata[i])->of[JX_FIELD_ID];
        if (jx_path_within(own, id) && !g_hash_table_contains(groups, own))
            g_ptr_array_add(jobs, all->pdata[i]);
    }
    return jobs;
}

/* Below a live batch or workflow: its running jobs, and the first of those that wait. */
static void append_rows_within(GString *out, JxHistory *history, const JxSummary *command,
                               gint64 now)
{
    const char *id = command->of[JX_FIELD_ID];
    g_autoptr(GPtrArray) jobs = jobs_within(history, command, id);
    guint count = 0, left_out = 0;
    for (JxJobState state = JX_STATE_RUNNING + 1; state-- > JX_STATE_QUEUED;) {
        for (guint i = 0; i < jobs->len; i++) {
            if (jx_summary_state(jobs->pdata[i]) != state)
                continue;
            if (count++ < MOST_ROWS_WITHIN || state == JX_STATE_RUNNING)
                append_row(out, jobs->pdata[i], now);
            else
                left_out++;
        }
    }
    if (left_out)
        g_string_append_printf(out, "%s/…\tqueued\t-\t-\t-\t%u more\t`jobexec jobs %s` lists all\n",
                               id, left_out, id);
}

static GString *as_table(JxHistory *history, const GPtrArray *jobs, bool are_commands)
{
    g_autoptr(GString) out = g_string_new("ID\tSTATE\tCARDS\tSUBMITTED\tTIME\tNAME\tREASON\n");
    gint64 now = g_get_real_time() / 1000;
    for (guint i = 0; i < jobs->len; i++) {
        append_row(out, jobs->pdata[i], now);
        if (are_commands && !jx_summary_has_ended(jobs->pdata[i]))
            append_rows_within(out, history, jobs->pdata[i], now);
    }
    return jx_align_columns(out->str);
}

/* Choosing the jobs */

static int compare_submitted(const void *first, const void *second)
{
    /* These are decimal numbers with equally many digits. */
    return g_strcmp0((*(JxSummary *const *)first)->of[JX_FIELD_SUBMITTED],
                     (*(JxSummary *const *)second)->of[JX_FIELD_SUBMITTED]);
}

/* The live commands, and those that have ended in the last `since_ms`. */
static GPtrArray *list_commands(JxHistory *history, gint64 since_ms, GError **error)
{
    if (!jx_history_read_live(history, error) ||
        (since_ms && !jx_history_read_ended(history, error)))
        return NULL;
    GPtrArray *commands = g_ptr_array_new();
    gint64 earliest = (g_get_real_time() / 1000) - since_ms;
    for (guint i = 0; i < history->summaries->all->len; i++) {
        JxSummary *command = history->summaries->all->pdata[i];
        if (!jx_summary_has_ended(command) ||
            (since_ms && jx_summary_number(command, JX_FIELD_ENDED) >= earliest))
            g_ptr_array_add(commands, command);
    }
    g_ptr_array_sort(commands, compare_submitted);
    return commands;
}

static GPtrArray *list_one(JxHistory *history, const char *id, GError **error)
{
    g_autoptr(JxHistory) checked = jx_history_new();
    g_autofree char *command_id = g_strndup(id, JX_ID_LENGTH);
    JxSummary *command = jx_history_find(checked, id, error)
                             ? (JxSummary *)jx_history_find(history, command_id, error)
                             : NULL;
    GPtrArray *jobs = command ? jobs_within(history, command, id) : NULL;
    if (jobs && !jobs->len)
        g_ptr_array_add(jobs, command);
    return jobs;
}

static int run(const JxArguments *arguments, GError **error)
{
    const char *id = arguments->operands[0], *since = jx_arguments_value(arguments, "since");
    gint64 since_ms = jx_arguments_switch(arguments, "all") ? G_MAXINT64 : 0;
    if (id && (arguments->operands[1] || since)) {
        jx_fail(error, JX_ERROR_INVALID, "jobs takes one id at most, and then no --since");
        return JX_EXIT_FAILURE;
    }
    if (since && !jx_parse_time_limit(since, &since_ms, error)) {
        g_prefix_error(error, "--since: ");
        return JX_EXIT_FAILURE;
    }
    g_autoptr(JxHistory) history = jx_history_new();
    g_autoptr(GPtrArray) jobs =
        id ? list_one(history, id, error) : list_commands(history, since_ms, error);
    if (!jobs)
        return EXIT_FAILURE;
    g_autoptr(GString) text =
        jx_arguments_switch(arguments, "json") ? as_json(jobs) : as_table(history, jobs, !id);
    return jx_write_all(STDOUT_FILENO, text->str, text->len, "stdout", error) ? 0 : EXIT_FAILURE;
}

const JxCommand jx_command_jobs = {
    .name = "jobs",
    .summary = "List your queued and running jobs",
    .usage = "jobs [-a] [--since DURATION] [--json]\n"
             "jobs [--json] ID",
    .description = "Lists your jobs in the order of submission, those in the foreground too, with "
                   "their cards, their time and what each waits for. With an id, it lists all the "
                   "jobs of that batch or workflow.",
    .example = "jobexec jobs --since 12h\n"
               "jobexec jobs --json 3f9a1c07",
    .flags =
        (const JxFlag[]){
            {"all", 'a', NULL, "Also those that have ended"},
            {"since", 0, "DURATION", "Also those that have ended in this time"},
            {"json", 0, NULL, "Print JSON"},
            {0},
        },
    .run = run,
};
