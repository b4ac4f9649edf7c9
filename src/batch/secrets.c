#include "batch/secrets.h"

#include "base/environment.h"
#include "plan/matrix.h"

#include <string.h>

enum {
    /* A shorter one, such as a user's name, would be found in innocent text. */
    SHORTEST_SURE_SECRET = 8
};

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

void jx_batch_note_secret(JxBatch *batch, const char *entry)
{
    const char *value = strchr(entry, '=') + 1;
    if (strlen(value) < SHORTEST_SURE_SECRET && !is_read_by_an_expression(batch, value))
        return;
    if (!batch->sought)
        batch->sought = jx_masker_new();
    jx_masker_add(batch->sought, value);
}

bool jx_batch_holds_secret(const JxBatch *batch, const char *text)
{
    g_autofree char *masked = batch->sought ? jx_masker_apply(batch->sought, text) : NULL;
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
    if (!jx_batch_holds_secret(search->batch, text))
        return;
    if (!search->first.line)
        search->first = jx_yaml_position_in(scalar, offset);
    if (search->texts)
        g_ptr_array_add(search->texts, g_strdup(text));
}

JxPosition jx_batch_find_pasted_secrets(const JxBatch *batch, const JxYaml *node,
                                        const JxExprScope *scope, GPtrArray *texts)
{
    Search search = {.batch = batch, .texts = texts};
    if (batch->sought)
        jx_template_each_paste(node, scope, note_paste, &search);
    return search.first;
}

bool jx_batch_hide_variables(const JxBatch *batch, JxSpec *spec)
{
    bool all_hidden = true;
    json_t *others = json_array(), *variable;
    size_t index;
    json_array_foreach(json_object_get(spec->request, "Env"), index, variable) {
        const char *entry = json_string_value(variable);
        g_autofree char *name = jx_variable_name(entry);
        all_hidden &= !jx_batch_holds_secret(batch, name);
        if (strchr(entry, '=') && jx_batch_holds_secret(batch, strchr(entry, '=') + 1))
            g_ptr_array_add(spec->secrets, g_strdup(entry));
        else
            json_array_append(others, variable);
    }
    json_object_set_new(spec->request, "Env", others);
    return all_hidden;
}

void jx_batch_mask_leg_name(const JxBatch *batch, JxNode *leg)
{
    const JxBatchJob *job = leg->data;
    if (!batch->sought || !job->matrix_reads_env || !g_str_has_suffix(leg->name, "..."))
        return;
    json_t *values = json_deep_copy(job->matrix);
    jx_masker_apply_json(batch->sought, values);
    json_auto_t *entry = jx_matrix_leg_new(values);
    g_autofree char *name = jx_matrix_leg_name(leg->parent->name, entry);
    jx_node_rename(leg, name);
}
