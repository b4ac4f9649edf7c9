#include "plan/graph.h"

#include "base/caseless.h"
#include "base/text.h"
#include "plan/matrix.h"

#include <string.h>

static guint length_of(const GPtrArray *nodes)
{
    return nodes ? nodes->len : 0;
}

static void append(GPtrArray **nodes, JxNode *node)
{
    if (!*nodes)
        *nodes = g_ptr_array_new();
    g_ptr_array_add(*nodes, node);
}

JxNode *jx_graph_new(void)
{
    JxNode *root = g_new0(JxNode, 1);
    root->key = root->id = g_strdup("");
    root->children = g_ptr_array_new();
    return root;
}

void jx_graph_free(JxNode *root)
{
    if (!root)
        return;
    for (guint i = 0; i < length_of(root->children); i++)
        jx_graph_free(root->children->pdata[i]);
    if (root->free_data)
        root->free_data(root->data);
    g_clear_pointer(&root->children, g_ptr_array_unref);
    g_clear_pointer(&root->needs, g_ptr_array_unref);
    g_clear_pointer(&root->dependants, g_ptr_array_unref);
    g_clear_pointer(&root->by_key, g_hash_table_unref);
    json_decref(root->matrix);
    json_decref(root->outputs);
    json_decref(root->needs_context);
    g_free(root->id);
    g_free(root->name);
    g_free(root->condition);
    g_free(root->reason);
    g_free(root->inputs);
    g_free(root->fingerprint);
    g_free(root);
}

JxNode *jx_node_add(JxNode *group, const char *key)
{
    JxNode *node = g_new(JxNode, 1);
    *node = (JxNode){
        .id = group->parent ? g_strconcat(group->id, "/", key, NULL) : g_strdup(key),
        .parent = group,
        .index = length_of(group->children),
        .name = g_strdup(key),
        .weight = 1,
    };
    node->key = node->id + strlen(node->id) - strlen(key);
    append(&group->children, node);
    if (!group->by_key)
        group->by_key = g_hash_table_new(jx_caseless_hash, jx_caseless_equal);
    g_hash_table_insert(group->by_key, (char *)node->key, node);
    return node;
}

void jx_node_add_legs(JxNode *node, const json_t *legs)
{
    size_t index;
    json_t *entry;
    json_array_foreach(legs, index, entry) {
        g_autofree char *key = g_strdup_printf("%zu", index + 1);
        JxNode *leg = jx_node_add(node, key);
        g_free(leg->name);
        leg->name = jx_matrix_leg_name(node->name, entry);
        leg->matrix = json_incref(json_object_get(entry, "values"));
        leg->data = node->data;
        leg->continue_on_error = node->continue_on_error;
        leg->quota = node->quota;
        leg->weight = node->weight;
    }
}

void jx_node_need(JxNode *node, JxNode *sibling)
{
    append(&node->needs, sibling);
    append(&sibling->dependants, node);
}

void jx_node_rename(JxNode *node, const char *name)
{
    char *copy = g_strdup(name);
    g_free(node->name);
    node->name = copy;
}

JxNode *jx_node_find(const JxNode *group, const char *key)
{
    return group->by_key ? g_hash_table_lookup(group->by_key, key) : NULL;
}

bool jx_node_is_matrix(const JxNode *node)
{
    return length_of(node->children) && ((JxNode *)node->children->pdata[0])->matrix;
}

JxNode *jx_node_declared(const JxNode *node)
{
    return node->matrix ? node->parent : (JxNode *)node;
}

json_t *jx_node_masked_values(const JxNode *node, JxMasker *masker)
{
    json_t *values = node->parent ? jx_node_masked_values(node->parent, masker) : NULL, *value;
    const char *key;
    json_object_foreach(node->matrix, key, value) {
        g_autofree char *text = jx_outcome_value_text(value);
        g_autofree char *masked = jx_masker_apply(masker, text);
        g_autofree char *name = jx_masker_apply(masker, key);
        values = values ? values : json_object();
        json_object_set_new(values, name,
                            g_str_equal(masked, text) ? json_incref(value) : jx_json_text(masked));
    }
    return values;
}

static void collect(const JxNode *group, bool with_groups, GPtrArray *found)
{
    for (guint i = 0; i < length_of(group->children); i++) {
        JxNode *child = group->children->pdata[i];
        if (with_groups || !child->children)
            g_ptr_array_add(found, child);
        collect(child, with_groups, found);
    }
}

GPtrArray *jx_node_leaves(const JxNode *group)
{
    GPtrArray *leaves = g_ptr_array_new();
    collect(group, false, leaves);
    return leaves;
}

typedef struct {
    guint followed; /* how many of a node's needs */
    bool on_path;
} Mark;

static char *describe_cycle(const GPtrArray *path, JxNode *first)
{
    guint start = 0;
    g_ptr_array_find((GPtrArray *)path, first, &start);
    GString *text = g_string_new(NULL);
    for (guint i = start; i < path->len; i++)
        g_string_append_printf(text, "%s -> ", ((JxNode *)path->pdata[i])->key);
    return g_string_free(g_string_append(text, first->key), FALSE);
}

/* Depth first, with its own stack: a chain of needs may be as long as the file. */
char *jx_graph_find_cycle(const JxNode *group, JxNode **first)
{
    guint count = length_of(group->children);
    if (count == 0)
        return NULL;
    const JxNode *last = group->children->pdata[count - 1];
    g_autofree Mark *marks = g_new0(Mark, last->index + 1);
    g_autoptr(GPtrArray) path = g_ptr_array_new();

    for (guint i = 0; i < count; i++) {
        g_ptr_array_add(path, group->children->pdata[i]);
        while (path->len) {
            JxNode *node = path->pdata[path->len - 1];
            marks[node->index].on_path = marks[node->index].followed < length_of(node->needs);
            if (!marks[node->index].on_path) {
                g_ptr_array_remove_index(path, path->len - 1);
                continue;
            }
            JxNode *need = node->needs->pdata[marks[node->index].followed++];
            if (marks[need->index].on_path) {
                *first = need;
                return describe_cycle(path, need);
            }
            g_ptr_array_add(path, need);
        }
    }
    return NULL;
}

JxNode *jx_graph_find(JxNode *root, const char *id, GError **error)
{
    g_auto(GStrv) keys = g_strsplit(id, "/", -1);
    /* A batch's own id may have a slash in it. */
    JxNode *node = jx_node_find(root, id);
    if (node)
        return node;
    node = *keys ? root : NULL;
    for (char **key = keys; *key && node; key++)
        node = jx_node_find(node, *key);
    if (node)
        return node;

    g_autoptr(GPtrArray) ids = g_ptr_array_new();
    collect(root, true, ids);
    for (guint i = 0; i < ids->len; i++)
        ids->pdata[i] = ((JxNode *)ids->pdata[i])->id;
    g_ptr_array_add(ids, NULL);
    g_autofree char *hint = jx_suggestion(id, (const char *const *)ids->pdata);
    jx_fail(error, JX_ERROR_INVALID, "there is no job '%s'%s", id, hint);
    return NULL;
}

static void keep_only(GPtrArray *nodes, GHashTable *kept)
{
    guint count = 0;
    for (guint i = 0; i < length_of(nodes); i++) {
        if (g_hash_table_contains(kept, nodes->pdata[i]))
            nodes->pdata[count++] = nodes->pdata[i];
    }
    if (nodes)
        g_ptr_array_set_size(nodes, (int)count);
}

static void prune(JxNode *node, GHashTable *kept)
{
    keep_only(node->dependants, kept);
    for (guint i = 0; i < length_of(node->children); i++) {
        JxNode *child = node->children->pdata[i];
        if (g_hash_table_contains(kept, child)) {
            prune(child, kept);
        } else {
            g_hash_table_remove(node->by_key, child->key);
            jx_graph_free(child);
            node->children->pdata[i] = NULL;
        }
    }
    keep_only(node->children, kept);
}

bool jx_graph_select(JxNode *root, const char *const *ids, GError **error)
{
    if (!ids || !*ids)
        return true;
    /* A wanted node keeps all its children. A group around it keeps only the wanted ones. */
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    for (; *ids; ids++) {
        JxNode *node = jx_graph_find(root, *ids, error);
        if (!node) {
            g_prefix_error(error, "--job: ");
            return false;
        }
        g_ptr_array_add(wanted, node);
    }

    g_autoptr(GHashTable) whole = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
    while (wanted->len) {
        JxNode *node = g_ptr_array_remove_index(wanted, wanted->len - 1);
        if (!g_hash_table_add(whole, node))
            continue;
        if (node->children)
            g_ptr_array_extend(wanted, node->children, NULL, NULL);
        for (; node && g_hash_table_add(kept, node); node = node->parent) {
            if (node->needs)
                g_ptr_array_extend(wanted, node->needs, NULL, NULL);
        }
    }
    prune(root, kept);
    return true;
}

JxResult jx_node_conclusion(const JxNode *node)
{
    if (node->counts_as_passed && node->result == JX_RESULT_SKIPPED)
        return JX_RESULT_SUCCESS;
    /* A matrix has its legs' conclusions already. */
    bool allowed = node->continue_on_error && !jx_node_is_matrix(node);
    return node->result == JX_RESULT_FAILURE && allowed ? JX_RESULT_SUCCESS : node->result;
}

void jx_node_merge_outputs(JxNode *matrix, const JxNode *leg)
{
    if (!leg->outputs || (leg->children && leg->result != JX_RESULT_SUCCESS))
        return;
    if (!matrix->outputs)
        matrix->outputs = json_object();
    const char *name;
    json_t *value;
    json_object_foreach(leg->outputs, name, value) {
        if (!json_is_string(value) || json_string_length(value) > 0)
            json_object_set(matrix->outputs, name, value);
    }
}

json_t *jx_nodes_context(const GPtrArray *nodes)
{
    json_t *context = json_object();
    for (guint i = 0; i < length_of(nodes); i++) {
        const JxNode *node = nodes->pdata[i];
        json_t *outputs = node->outputs ? json_incref(node->outputs) : json_object();
        json_object_set_new(context, node->key,
                            json_pack("{ssso}", "result", jx_result_name(jx_node_conclusion(node)),
                                      "outputs", outputs));
    }
    return context;
}

json_t *jx_node_needs_context(const JxNode *node)
{
    if (!node->matrix)
        return jx_nodes_context(node->needs);
    JxNode *matrix = node->parent;
    if (!matrix->needs_context)
        matrix->needs_context = jx_nodes_context(matrix->needs);
    return json_incref(matrix->needs_context);
}

void jx_node_forget_needs_context(JxNode *node)
{
    g_clear_pointer(&node->needs_context, json_decref);
}
