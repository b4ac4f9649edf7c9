#include "report/results.h"

#include "base/worktree.h"

#include <string.h>

enum {
    /* Of each kind. If each leg names its own output, the table would grow by the square. */
    MAX_COLUMNS = 100
};

static const char *const PREFIXES[] = {"matrix.", "outputs."};
static const char *const FIXED_TITLES[] = {"id",       "name", "result", "exit_code",
                                           "seconds",  "more", "commit", "dirty",
                                           "image_id", "log",  NULL};

static json_t *values_of(const JxOutcome *outcome, JxColumnKind kind)
{
    return kind == JX_COLUMN_VALUE ? outcome->matrix : outcome->outputs;
}

static void clear_column(void *column)
{
    g_free(((JxColumn *)column)->title);
}

static void add_column(JxResults *results, GHashTable *titles, JxColumnKind kind, const char *key)
{
    GString *title = g_string_new(key);
    while (g_strv_contains(FIXED_TITLES, title->str) || g_hash_table_contains(titles, title->str))
        g_string_prepend(title, PREFIXES[kind]);
    JxColumn column = {kind, key, g_string_free(title, FALSE)};
    g_array_append_val(results->columns, column);
    g_hash_table_add(titles, column.title);
    g_hash_table_add(results->of[kind], (char *)key);
}

JxResults jx_results_of(const GPtrArray *outcomes)
{
    JxResults results = {g_array_new(FALSE, FALSE, sizeof(JxColumn))};
    g_array_set_clear_func(results.columns, clear_column);
    g_autoptr(GHashTable) titles = g_hash_table_new(g_str_hash, g_str_equal);
    bool has_rest = false;
    for (JxColumnKind kind = JX_COLUMN_VALUE; kind <= JX_COLUMN_OUTPUT; kind++) {
        GHashTable *keys = results.of[kind] = g_hash_table_new(g_str_hash, g_str_equal);
        for (guint i = 0; i < outcomes->len; i++) {
            const char *key;
            json_t *value;
            json_object_foreach(values_of(outcomes->pdata[i], kind), key, value) {
                if (!g_hash_table_contains(keys, key) && g_hash_table_size(keys) < MAX_COLUMNS)
                    add_column(&results, titles, kind, key);
                has_rest |= !g_hash_table_contains(keys, key);
            }
        }
    }
    if (has_rest)
        g_array_append_vals(results.columns, &(JxColumn){JX_COLUMN_REST, .title = g_strdup("more")},
                            1);
    return results;
}

void jx_results_clear(JxResults *results)
{
    g_array_unref(results->columns);
    g_hash_table_unref(results->of[JX_COLUMN_VALUE]);
    g_hash_table_unref(results->of[JX_COLUMN_OUTPUT]);
}

char *jx_results_cell(const JxResults *results, const JxColumn *column, const JxOutcome *outcome)
{
    if (column->kind != JX_COLUMN_REST)
        return jx_outcome_value_text(
            json_object_get(values_of(outcome, column->kind), column->key));
    json_auto_t *rest = json_object();
    for (JxColumnKind kind = JX_COLUMN_VALUE; kind <= JX_COLUMN_OUTPUT; kind++) {
        const char *key;
        json_t *value;
        json_object_foreach(values_of(outcome, kind), key, value) {
            g_autofree char *title = g_strconcat(PREFIXES[kind], key, NULL);
            if (!g_hash_table_contains(results->of[kind], key))
                json_object_set(rest, title, value);
        }
    }
    return jx_outcome_value_text(json_object_size(rest) ? rest : NULL);
}

/* results.csv */

static bool is_number(const char *text)
{
    char *end;
    g_ascii_strtod(text, &end);
    return !*end && !text[strspn(text, G_CSET_DIGITS "+-.eE")];
}

/* A spreadsheet would run a field that starts with one of these signs as a formula, also in their
 * full-width forms and after blanks. */
static bool looks_like_formula(const char *text)
{
    while (g_unichar_isspace(g_utf8_get_char(text)) || g_unichar_iszerowidth(g_utf8_get_char(text)))
        text = g_utf8_next_char(text);
    return *text && g_utf8_strchr("=+-@＝＋－＠", -1, g_utf8_get_char(text)) && !is_number(text);
}

/* RFC 4180. Some spreadsheets also split at a semicolon or a tab. Accepts NULL. */
static void write_field(FILE *file, const char *separator, const char *text)
{
    text = text ? text : "";
    const char *quote = strpbrk(text, "\",;\t\r\n") ? "\"" : "";
    fprintf(file, "%s%s%s", separator, quote, looks_like_formula(text) ? "'" : "");
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', file);
        fputc(*text, file);
    }
    fputs(quote, file);
}

/* The titles if `job` is NULL. */
static void write_columns(FILE *file, const JxResults *results, bool values, const JxOutcome *job)
{
    for (guint i = 0; i < results->columns->len; i++) {
        const JxColumn *column = &g_array_index(results->columns, JxColumn, i);
        if ((column->kind == JX_COLUMN_VALUE) != values)
            continue;
        g_autofree char *cell = job ? jx_results_cell(results, column, job) : NULL;
        write_field(file, ",", job ? cell : column->title);
    }
}

static void write_row(FILE *file, const JxResults *results, const JxOutcome *job)
{
    write_field(file, "", job->id);
    write_field(file, ",", job->name);
    write_columns(file, results, true, job);
    fprintf(file, ",%s,", jx_outcome_state(job));
    if (job->exit_code >= 0)
        fprintf(file, "%d", job->exit_code);
    fputc(',', file);
    if (job->started_ms && job->state == JX_OUTCOME_ENDED)
        fprintf(file, "%" G_GINT64_FORMAT ".%03d", job->duration_ms / 1000,
                (int)(job->duration_ms % 1000));
    write_columns(file, results, false, job);

    json_auto_t *code = json_object();
    jx_worktree_describe(code, job->code);
    g_autofree char *dirty = jx_outcome_value_text(json_object_get(code, "dirty"));
    g_autofree char *log = job->log ? g_strconcat("logs/", job->log, NULL) : NULL;
    const char *const fields[] = {jx_json_string(code, "commit"), dirty, job->image_id, log};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        write_field(file, ",", fields[i]);
    fputs("\r\n", file);
}

void jx_report_write_csv(FILE *file, const JxReport *report)
{
    g_auto(JxResults) results = jx_results_of(report->jobs);
    fputs("id,name", file);
    write_columns(file, &results, true, NULL);
    fputs(",result,exit_code,seconds", file);
    write_columns(file, &results, false, NULL);
    fputs(",commit,dirty,image_id,log\r\n", file);
    for (guint i = 0; i < report->jobs->len; i++)
        write_row(file, &results, report->jobs->pdata[i]);
}
