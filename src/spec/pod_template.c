#include "spec/pod_template.h"

#include "spec/draft.h"
#include "spec/values.h"
#include "yaml/yaml.h"

enum {
    MOST_NODES = 256,
};

JX_SETTER(jx_set_nodes)
{
    guint64 count = 0;
    if (!g_ascii_string_to_unsigned(value, 10, 1, MOST_NODES, &count, NULL))
        return jx_invalid(error, value, "a number from 1 to 256");
    spec->cluster.nodes = count;
    return true;
}

static bool refuse_keys(const JxYaml *map, const char *const *keys, GError **error)
{
    for (; *keys; keys++) {
        if (jx_yaml_key(map, *keys))
            return jx_fail_at(error, jx_yaml_key(map, *keys)->at,
                              "'%s' is set by jobexec and its options; leave it out", *keys);
    }
    return true;
}

static bool check_kind(const JxYaml *node, JxYamlKind kind, GError **error)
{
    return !node || node->kind == kind ||
           jx_fail_at(error, node->at, "expected %s, not %s", jx_yaml_kind_name(kind),
                      jx_yaml_kind_name(node->kind));
}

/* The cluster checks the rest, and refuses keys that it does not know. */
static bool check_template(const JxYaml *root, GError **error)
{
    const JxYaml *metadata = jx_yaml_get(root, "metadata"), *pod = jx_yaml_get(root, "spec");
    const JxYaml *labels = jx_yaml_get(metadata, "labels"), *kind = jx_yaml_get(root, "kind");
    const JxYaml *containers = jx_yaml_get(pod, "containers");
    if (!check_kind(root, JX_YAML_MAP, error) || !check_kind(metadata, JX_YAML_MAP, error) ||
        !check_kind(labels, JX_YAML_MAP, error) || !check_kind(pod, JX_YAML_MAP, error) ||
        !check_kind(containers, JX_YAML_LIST, error))
        return false;
    for (size_t i = 0; i < root->count; i++) {
        if (!jx_is_one_of(root->keys[i]->text, "apiVersion|kind|metadata|spec"))
            return jx_fail_at(error, root->keys[i]->at, "expected 'metadata' or 'spec', not '%s'",
                              root->keys[i]->text);
    }
    if (kind && g_strcmp0(kind->text, "Pod") != 0)
        return jx_fail_at(error, kind->at, "expected the kind Pod");
    for (size_t i = 0; labels && i < labels->count; i++) {
        const char *name = labels->keys[i]->text;
        if (g_str_has_prefix(name, "jobexec/") || g_str_equal(name, "app.kubernetes.io/managed-by"))
            return refuse_keys(labels, (const char *[]){name, NULL}, error);
    }
    for (size_t i = 0; containers && i < containers->count; i++) {
        const JxYaml *container = containers->items[i];
        const char *name = jx_yaml_get_text(container, "name");
        if (name && !g_str_equal(name, JX_CONTAINER_NAME) && !jx_yaml_get(container, "image"))
            return jx_fail_at(error, container->at,
                              "the container '%s' has no image; the job's own is named '%s'", name,
                              JX_CONTAINER_NAME);
        if (!name)
            return jx_fail_at(error, container->at,
                              "expected a container with a name; the job's own is '%s'",
                              JX_CONTAINER_NAME);
        if (g_str_equal(name, JX_CONTAINER_NAME) &&
            !refuse_keys(
                container,
                (const char *[]){"image", "command", "args", "terminationMessagePath", NULL},
                error))
            return false;
    }
    return refuse_keys(metadata, (const char *[]){"name", "namespace", NULL}, error) &&
           refuse_keys(pod, (const char *[]){"restartPolicy", NULL}, error);
}

JX_SETTER(jx_set_pod_template)
{
    static const JxYamlRules rules = {1024 * 1024, 100000, .merge_keys = true, .old_octals = true};
    if (spec->draft->lint)
        return true;
    g_autoptr(JxYamlFile) file = jx_yaml_load(value, &rules, error);
    if (!file || !check_template(jx_yaml_root(file), error))
        return false;
    json_auto_t *template = jx_yaml_to_json(jx_yaml_root(file));
    json_object_del(template, "apiVersion");
    json_object_del(template, "kind");
    g_free(spec->cluster.pod_template);
    spec->cluster.pod_template = jx_json_dump(template, JSON_COMPACT);
    return true;
}

static void merge(json_t *ours, json_t *theirs);

/* Two items of a list are the same if they have the same mountPath, or else the same name. */
static void merge_item(json_t *list, json_t *item)
{
    const char *key = json_object_get(item, "mountPath") ? "mountPath" : "name";
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_t *old = json_array_get(list, i);
        if (json_equal(old, item))
            return;
        if (json_equal(json_object_get(old, key), json_object_get(item, key))) {
            /* A variable or a volume has only one source. */
            if (json_object_get(old, "image"))
                merge(old, item);
            else
                json_array_set(list, i, item);
            return;
        }
    }
    json_array_append(list, item);
}

static void merge(json_t *ours, json_t *theirs)
{
    const char *key;
    json_t *value;
    json_object_foreach(theirs, key, value) {
        json_t *old = json_object_get(ours, key);
        if (json_is_null(value)) {
            json_object_del(ours, key);
        } else if (json_is_object(value)) {
            if (!json_is_object(old))
                json_object_set_new(ours, key, json_object());
            merge(json_object_get(ours, key), value);
        } else if (json_is_array(old) && json_is_array(value)) {
            for (size_t i = 0; i < json_array_size(value); i++)
                merge_item(old, json_array_get(value, i));
        } else {
            json_object_set(ours, key, value);
        }
    }
}

void jx_merge_pod_template(const JxSpec *spec, json_t *pod)
{
    if (!spec->cluster.pod_template)
        return;
    json_auto_t *template = json_loads(spec->cluster.pod_template, 0, NULL);
    /* Whoever names a service account wants its token, unless the account says otherwise. */
    if (jx_json_at(template, "spec.serviceAccountName"))
        json_object_del(json_object_get(pod, "spec"), "automountServiceAccountToken");
    merge(pod, template);
}
