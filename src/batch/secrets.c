#include "batch/secrets.h"

#include "base/environment.h"
#include "plan/matrix.h"
#include "spec/finish.h"
#include "spec/secrets.h"

#include <string.h>

enum {
    /* A shorter one, such as a user's name, would be found in innocent text. */
    SHORTEST_SURE_SECRET = 8
};

/* Collecting the secrets */

static bool is_read_by_an_expression(const JxBatch *batch, const char *value)
{
    const char *name;
    const json_t *variable;
    json_object_foreach(batch->environment, name, variable) {
        if (g_str_equal(json_string_value(variable), value) &&
            (batch->reads_all_variables || g_hash_table_contains(batch->variables_read, name)))
            return true;
    }
    return false;
}

/* `entry` is NAME=VALUE. */
static void add_secret(JxBatch *batch, const char *entry)
{
    const char *value = strchr(entry, '=') + 1;
    if (strlen(value) < SHORTEST_SURE_SECRET && !is_read_by_an_expression(batch, value))
        return;
    if (!batch->secret_values)
        batch->secret_values = jx_masker_new();
    jx_masker_add(batch->secret_values, value);
}

static void note_secret(JxBatch *batch, const char *text)
{
    /* `jobexec check` reads no variable, so a placeholder shows where the secret would be pasted.
     */
    static const char placeholder[] = "the-value-of-a-secret";
    bool unknown = batch->lint && !strchr(text, '=');
    if (unknown)
        json_object_set_new(batch->environment, text, json_string(placeholder));
    g_autofree char *entry =
        unknown ? g_strconcat(text, "=", placeholder, NULL) : jx_secret_resolve(text, NULL);
    if (entry)
        add_secret(batch, entry);
}

static void note_secret_file(JxBatch *batch, const char *path)
{
    g_autoptr(GPtrArray) entries = batch->lint ? NULL : jx_secrets_read(path, NULL);
    for (guint i = 0; entries && i < entries->len; i++)
        add_secret(batch, entries->pdata[i]);
}

static void read_job_secrets(JxBatch *batch, const JxNode *node)
{
    static const struct {
        const char *key;
        JxOptionKind kind;
        void (*note)(JxBatch *batch, const char *value);
    } options[] = {{"secret", JX_OPTION_MAP, note_secret},
                   {"secret-file", JX_OPTION_LIST, note_secret_file}};
    const JxYaml *levels[] = {batch->defaults, ((JxBatchJob *)node->data)->keys};
    for (size_t level = 0; level < G_N_ELEMENTS(levels); level++) {
        for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
            const JxYaml *source = jx_yaml_get(levels[level], options[i].key);
            bool as_in_first_leg =
                node->matrix && node->index > 0 && !jx_template_is_dynamic(source);
            if (!source || as_in_first_leg)
                continue;
            g_autoptr(JxProblems) ignored = jx_problems_new();
            JxSpecBuilder builder = jx_builder_for_job(batch, node, NULL, ignored);
            g_autoptr(GArray) values =
                jx_builder_values(&builder, options[i].key, options[i].kind, source);
            for (guint j = 0; j < values->len; j++)
                options[i].note(batch, g_array_index(values, JxKeyValue, j).text);
            json_decref(builder.scope.contexts);
        }
    }
}

void jx_batch_read_secrets(JxBatch *batch, const GPtrArray *jobs)
{
    for (guint i = 0; i < batch->base->secrets->len; i++)
        add_secret(batch, batch->base->secrets->pdata[i]);
    for (guint i = 0; i < jobs->len; i++)
        read_job_secrets(batch, jobs->pdata[i]);
}

/* Finding them in a job's keys */

static bool holds_secret(const JxBatch *batch, const char *text)
{
    g_autofree char *masked =
        batch->secret_values ? jx_masker_apply(batch->secret_values, text) : NULL;
    return masked && !g_str_equal(masked, text);
}

typedef struct {
    const JxBatch *batch;
    GPtrArray *texts;
    JxPosition first;
} Search;

static void note_paste(const char *text, const JxYaml *scalar, size_t offset, void *data)
{
    Search *search = data;
    if (!holds_secret(search->batch, text))
        return;
    if (!search->first.line)
        search->first = jx_yaml_position_in(scalar, offset);
    if (search->texts)
        g_ptr_array_add(search->texts, g_strdup(text));
}

/* The place of the first expression in `node` that gives a secret; its line is 0 if there is none.
 * What all such expressions give is added to `texts`, unless that is NULL. */
static JxPosition find_secrets(const JxSpecBuilder *builder, const char *key, const JxYaml *node,
                               GPtrArray *texts)
{
    json_auto_t *contexts = jx_builder_contexts(builder, key);
    JxExprScope scope = jx_batch_scope(contexts);
    Search search = {.batch = builder->batch, .texts = texts};
    jx_template_each_paste(node, &scope, note_paste, &search);
    return search.first;
}

/* False if a variable's name holds a secret. */
static bool move_variables_to_secrets(const JxBatch *batch, JxSpec *spec)
{
    bool all_hidden = true;
    json_t *others = json_array(), *variable;
    size_t index;
    json_array_foreach(json_object_get(spec->request, "Env"), index, variable) {
        const char *entry = json_string_value(variable);
        g_autofree char *name = jx_variable_name(entry);
        all_hidden &= !holds_secret(batch, name);
        if (strchr(entry, '=') && holds_secret(batch, strchr(entry, '=') + 1))
            g_ptr_array_add(spec->secrets, g_strdup(entry));
        else
            json_array_append(others, variable);
    }
    json_object_set_new(spec->request, "Env", others);
    return all_hidden;
}

G_GNUC_PRINTF(3, 4)
static void refuse_secret(JxSpecBuilder *builder, JxPosition at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    GError *error = g_error_new_valist(JX_ERROR, JX_ERROR_INVALID, format, arguments);
    va_end(arguments);
    g_prefix_error(&error, "this gives a secret, ");
    jx_builder_fail(builder, at, error, false);
}

bool jx_batch_check_secrets_stay_hidden(JxSpecBuilder *builder, const JxYaml *keys)
{
    static const char *const safe[] = {"run", "env", "secret", "matrix", "needs", "if", NULL};
    bool hidden = true;
    for (size_t i = 0; builder->batch->secret_values && keys && i < keys->count; i++) {
        const char *key = keys->keys[i]->text;
        if (g_strv_contains(safe, key))
            continue;
        JxPosition at = find_secrets(builder, key, keys->items[i], NULL);
        hidden &= !at.line;
        if (at.line)
            refuse_secret(builder, at,
                          "which '%s' cannot keep hidden; only 'run', 'env' and 'secret' can, so "
                          "let the job read it from a variable",
                          key);
    }
    return hidden;
}

/* Secrets travel through the supervisor. `pasted` is where an expression gives one, if any does. */
static bool can_hide_secrets(JxSpecBuilder *builder, JxPosition pasted)
{
    const char *obstacle = jx_spec_plain_option(builder->spec);
    if (obstacle && pasted.line)
        refuse_secret(builder, pasted, "which the engine would see because of %s; leave that out",
                      obstacle);
    return !obstacle && !builder->written;
}

void jx_batch_hide_secret_variables(JxSpecBuilder *builder)
{
    const JxBatchJob *job = builder->node->data;
    JxPosition pasted = find_secrets(builder, "env", jx_yaml_get(job->keys, "env"), NULL);
    if (!pasted.line)
        pasted = find_secrets(builder, "env", jx_yaml_get(builder->batch->defaults, "env"), NULL);
    if (can_hide_secrets(builder, pasted) &&
        !move_variables_to_secrets(builder->batch, builder->spec) && pasted.line)
        refuse_secret(builder, pasted, "which cannot be a variable's name; write NAME: VALUE");
}

GPtrArray *jx_batch_secrets_in_script(JxSpecBuilder *builder, const JxBatchShell *shell,
                                      const JxYaml *run, const char *script)
{
    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    if (!builder->batch->secret_values)
        return texts;
    JxPosition pasted = find_secrets(builder, "run", run, texts);
    if (pasted.line && shell->passing == JX_SCRIPT_AS_ARGUMENT)
        refuse_secret(
            builder, pasted,
            "which this shell would show in `ps`; give it the script as a file, with {0}");
    for (guint i = 0; i < builder->spec->secrets->len; i++) {
        const char *value = strchr(builder->spec->secrets->pdata[i], '=') + 1;
        if (strstr(script, value) && holds_secret(builder->batch, value))
            g_ptr_array_add(texts, g_strdup(value));
    }
    if (!can_hide_secrets(builder, pasted) || shell->passing == JX_SCRIPT_AS_ARGUMENT)
        g_ptr_array_set_size(texts, 0);
    return texts;
}

void jx_batch_mask_leg_name(const JxBatch *batch, JxNode *leg)
{
    const JxBatchJob *job = leg->data;
    if (!batch->secret_values || !job->matrix_reads_env || !g_str_has_suffix(leg->name, "..."))
        return;
    json_t *values = json_deep_copy(leg->matrix);
    jx_masker_apply_json(batch->secret_values, values);
    json_auto_t *entry = jx_matrix_leg_new(values);
    g_autofree char *name = jx_matrix_leg_name(leg->parent->name, entry);
    jx_node_rename(leg, name);
}
