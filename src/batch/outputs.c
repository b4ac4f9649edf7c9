#include "batch/outputs.h"

#include "base/assignments.h"
#include "spec/finish.h"

#include <string.h>

static bool names_the_file(const JxSpec *spec)
{
    size_t index;
    const json_t *word;
    json_array_foreach(json_object_get(spec->request, "Cmd"), index, word) {
        const char *text = json_string_value(word);
        for (const char *at = text; (at = strstr(at, JX_OUTPUT_VARIABLE));) {
            at += strlen(JX_OUTPUT_VARIABLE);
            if (*at != '_' && !g_ascii_isalnum(*at))
                return true;
        }
    }
    return false;
}

bool jx_batch_check_outputs(const JxNode *node, const JxSpec *spec, GError **error)
{
    const JxBatchJob *declared = jx_node_declared(node)->data;
    const char *option = jx_spec_plain_option(spec);
    /* A pod has a supervisor even if it is kept. */
    bool is_plain = spec->cluster.context ? option != NULL : jx_spec_is_plain(spec);
    if (!is_plain || !(declared->outputs_read || names_the_file(spec)))
        return true;
    if (option)
        return jx_fail(error, JX_ERROR_INVALID,
                       "a job with %s has no " JX_OUTPUT_VARIABLE "; leave that out", option);
    return jx_fail(error, JX_ERROR_INVALID,
                   "a job whose container is kept has no " JX_OUTPUT_VARIABLE
                   "; give it 'rm: true'");
}

json_t *jx_batch_needs_with_placeholders(const JxNode *node)
{
    const GPtrArray *needs = jx_node_declared(node)->needs;
    json_t *context = jx_nodes_context(needs);
    for (guint i = 0; needs && i < needs->len; i++) {
        const JxNode *need = needs->pdata[i];
        json_t *outputs = json_object(), *unused;
        const char *name;
        json_object_foreach(((JxBatchJob *)need->data)->outputs_read, name, unused)
            json_object_set_new(outputs, name,
                                json_sprintf("${{ needs.%s.outputs.%s }}", need->key, name));
        json_object_update(outputs, need->outputs);
        json_object_set_new(json_object_get(context, need->key), "outputs", outputs);
    }
    return context;
}

bool jx_batch_read_outputs(GBytes *file, JxMasker *masker, json_t *outputs, bool *held_secret,
                           GError **error)
{
    size_t length;
    const char *bytes = g_bytes_get_data(file, &length);
    if (length > JX_MAX_OUTPUT_FILE)
        return jx_fail(error, JX_ERROR_INVALID,
                       "it is larger than %d KiB; pass large results on in files",
                       JX_MAX_OUTPUT_FILE / 1024);
    if (!g_utf8_validate_len(bytes, length, NULL))
        return jx_fail(error, JX_ERROR_INVALID, "it is not UTF-8 text");
    /* The text is masked as a whole, since a secret may stand in a name, or span lines. */
    g_autofree char *text = g_strndup(bytes, length);
    g_autofree char *masked = jx_masker_apply(masker, text);
    *held_secret = !g_str_equal(masked, text);
    g_autoptr(GString) lines =
        g_string_new(masked + (g_str_has_prefix(masked, "\uFEFF") ? strlen("\uFEFF") : 0));
    g_string_replace(lines, "\r\n", "\n", 0);
    g_strdelimit(lines->str, "\r", '\n');
    return jx_assignments_parse_loosely(lines->str, outputs, error) &&
           (json_object_del(outputs, "") != 0 ||
            jx_fail(error, JX_ERROR_INVALID, "a line has no name before its ="));
}

bool jx_batch_merge_outputs(JxNode *matrix, void *batch, GError **error)
{
    for (guint i = 0; i < matrix->children->len; i++)
        jx_node_merge_outputs(matrix, matrix->children->pdata[i]);
    return true;
}
