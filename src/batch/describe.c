#include "batch/describe.h"

#include "base/caller.h"
#include "base/environment.h"
#include "base/units.h"
#include "batch/keys.h"
#include "sandbox/targets.h"
#include "spec/options.h"

#include <string.h>

static bool mounts_relative_path(const json_t *written)
{
    size_t i;
    const json_t *value;
    json_array_foreach(json_object_get(written, "volume"), i, value)
        if (*json_string_value(value) == '.')
            return true;
    json_array_foreach(json_object_get(written, "mount"), i, value)
        if (strstr(json_string_value(value), "=."))
            return true;
    return false;
}

/* What the options took from outside the file: variables, names of secrets, and folders. */
static json_t *outside_inputs(const JxSpec *spec, const json_t *written)
{
    json_t *variables = json_object(), *secrets = json_object();
    size_t index;
    const json_t *variable;
    json_array_foreach(json_object_get(spec->request, "Env"), index, variable)
        json_object_set_new(variables, json_string_value(variable), json_true());
    if (spec->unbuffers_python)
        json_object_del(variables, "PYTHONUNBUFFERED=1");
    for (guint i = 0; i < spec->secrets->len; i++) {
        g_autofree char *name = jx_variable_name(spec->secrets->pdata[i]);
        json_object_set_new(secrets, name, json_true());
    }
    g_autofree char *folder =
        spec->on_host || mounts_relative_path(written) ? g_get_current_dir() : NULL;
    /* The copy of a workspace that has travelled is not at the same path in each run. */
    const char *origin = jx_caller_value(JX_CALLER_FOLDER, "");
    if (origin)
        return json_pack("[o o o]", variables, secrets, jx_json_text(origin));
    return json_pack("[o o s? s?]", variables, secrets, spec->workspace_source, folder);
}

/* The defaults that need a container say nothing about a job on the host. */
static void define_for_host(json_t *written)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(written, next, key, value) {
        if (jx_batch_key_is_option(key) && !jx_option_suits_host(key))
            json_object_del(written, key);
    }
    json_object_set_new(written, "host", json_true());
}

char *jx_batch_define_job(const JxNode *node, void *data)
{
    static const char *const own_limits[] = {"timeout", "idle-timeout", "retries"};
    JxBatch *batch = data;
    json_auto_t *written = json_deep_copy(batch->base_written);
    char *why = NULL;
    g_autoptr(JxSpec) spec = jx_batch_rebuild_spec(batch, node, written, &why);
    if (!spec)
        return why;
    if (spec->on_host)
        define_for_host(written);
    const JxYaml *keys = ((JxBatchJob *)node->data)->keys;
    for (size_t i = 0; i < G_N_ELEMENTS(own_limits); i++)
        jx_json_set(written, own_limits[i], jx_yaml_to_json(jx_yaml_get(keys, own_limits[i])));
    json_auto_t *definition = json_pack("[O o]", written, outside_inputs(spec, written));
    return jx_json_dump(definition, JSON_COMPACT | JSON_SORT_KEYS);
}

/* --dry-run */

static void describe_command(GString *text, const JxSpec *spec)
{
    g_auto(GStrv) words = jx_json_to_strv(json_object_get(spec->request, "Cmd"));
    guint count = g_strv_length(words);
    if (count >= 3 && g_str_equal(words[count - 3], "-e") && g_str_equal(words[count - 2], "-c")) {
        g_autoptr(GString) script = g_string_new(g_strchomp(words[count - 1]));
        g_string_replace(script, "\n", "\n     ", 0);
        g_string_append_printf(text, "run: %s\n", script->str);
    } else if (count) {
        g_autofree char *list = jx_json_dump(json_object_get(spec->request, "Cmd"), 0);
        g_string_append_printf(text, "command: %s\n", list);
    }
}

static void describe_cards(GString *text, const JxBatchPlacement *placement)
{
    JxSelection cards = placement->cards;
    if (!cards.vendor)
        return;
    if (jx_batch_card_count(placement) && (!cards.ids || placement->example->accel_all))
        cards = (JxSelection){cards.vendor, jx_batch_card_count(placement)};
    g_autofree char *words = jx_selection_describe(&cards);
    g_string_append_printf(text, "cards: %s", words);
    if (placement->example->accel_share > 1)
        g_string_append_printf(text, ", shared among up to %u jobs",
                               placement->example->accel_share);
    g_string_append_c(text, '\n');
}

char *jx_batch_describe_job(const JxNode *node, void *batch)
{
    char *why = NULL;
    g_autoptr(JxSpec) spec = jx_batch_rebuild_spec(batch, node, NULL, &why);
    if (!spec)
        return why;
    GString *text = g_string_new(NULL);
    if (spec->on_host)
        g_string_append(text, "host: true\n");
    else
        g_string_append_printf(text, "image: %s\n", spec->image);
    if (spec->accel)
        g_string_append_printf(text, "accel: %s\n", spec->accel);
    describe_cards(text, ((JxBatchJob *)node->data)->placement);
    if (spec->priority)
        g_string_append_printf(text, "priority: %d\n", spec->priority);
    if (node->matrix && node->parent->max_parallel)
        g_string_append_printf(text, "max-parallel: %u\n", node->parent->max_parallel);
    if (spec->timeout_ms) {
        g_autofree char *time = jx_format_duration(spec->timeout_ms);
        g_string_append_printf(text, "timeout: %s\n", time);
    }
    if (spec->retries)
        g_string_append_printf(text, "retries: %u\n", spec->retries);
    if (spec->cluster.context)
        g_string_append_printf(text, "cluster: %s\n",
                               *spec->cluster.context ? spec->cluster.context : "true");
    if (spec->reuse)
        g_string_append(text, "reuse: true\n");
    if (node->continue_on_error)
        g_string_append(text, "continue-on-error: true\n");
    describe_command(text, spec);
    return g_string_free(text, FALSE);
}

static bool uses_cluster(const JxBatch *batch)
{
    g_autoptr(GPtrArray) nodes = jx_node_leaves(batch->root);
    for (guint i = 0; i < nodes->len; i++) {
        if (((JxBatchJob *)((JxNode *)nodes->pdata[i])->data)->placement->on_cluster)
            return true;
    }
    return false;
}

/* NULL for a job of the engine, and for one with an error, which the plan shows. */
static json_t *manifest_of(JxBatch *batch, const JxNode *node)
{
    g_autofree char *why = NULL;
    g_autoptr(JxSpec) spec = jx_batch_rebuild_spec(batch, node, NULL, &why);
    if (!spec || !spec->cluster.context)
        return NULL;
    return jx_targets_preview(batch->options->targets, spec, NULL);
}

/* A job at a time: as values, the manifests of a large batch would take ten times the memory. */
char *jx_batch_manifests(const GPtrArray *nodes, void *data)
{
    JxBatch *batch = data;
    if (!uses_cluster(batch))
        return NULL;
    GString *list = g_string_new("{\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [\n");
    const char *separator = "";
    for (guint i = 0; i < nodes->len; i++) {
        json_auto_t *manifest = manifest_of(batch, nodes->pdata[i]);
        if (!manifest)
            continue;
        jx_masker_apply_json(batch->masker, manifest);
        g_autofree char *text = jx_json_dump(manifest, JSON_INDENT(2));
        g_string_append_printf(list, "%s%s", separator, text);
        separator = ",\n";
    }
    return g_string_free(g_string_append(list, "\n]}\n"), FALSE);
}
