/* Reading a tree: its accessors, and its values as JSON. */
#include "yaml/number.h"
#include "yaml/tree.h"

bool jx_yaml_is(const JxYaml *node, JxYamlKind kind)
{
    return node && node->kind == kind;
}

/* 1 + the entry's place, or 0. */
static size_t find(const JxYaml *map, const char *key)
{
    if (!jx_yaml_is(map, JX_YAML_MAP))
        return 0;
    GHashTable *index = ((const JxYamlNode *)map)->index;
    if (index)
        return GPOINTER_TO_SIZE(g_hash_table_lookup(index, key));
    for (size_t i = 0; i < map->count; i++) {
        if (g_str_equal(map->keys[i]->text, key))
            return i + 1;
    }
    return 0;
}

const JxYaml *jx_yaml_get(const JxYaml *map, const char *key)
{
    size_t place = find(map, key);
    return place ? map->items[place - 1] : NULL;
}

const JxYaml *jx_yaml_key(const JxYaml *map, const char *key)
{
    size_t place = find(map, key);
    return place ? map->keys[place - 1] : NULL;
}

const char *jx_yaml_text(const JxYaml *node)
{
    return node && node->kind != JX_YAML_NULL ? node->text : NULL;
}

const char *jx_yaml_get_text(const JxYaml *map, const char *key)
{
    return jx_yaml_text(jx_yaml_get(map, key));
}

size_t jx_yaml_length(const JxYaml *node)
{
    if (jx_yaml_text(node))
        return 1;
    return node ? node->count : 0;
}

const JxYaml *jx_yaml_item(const JxYaml *node, size_t index)
{
    if (index >= jx_yaml_length(node))
        return NULL;
    return node->text ? node : node->items[index];
}

const char **jx_yaml_texts(const JxYaml *node)
{
    size_t count = jx_yaml_length(node);
    const char **texts = g_new0(const char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        const char *text = jx_yaml_text(node->keys ? node->keys[i] : jx_yaml_item(node, i));
        texts[i] = text ? text : "";
    }
    return texts;
}

const char *jx_yaml_kind_name(JxYamlKind kind)
{
    static const char *const names[] = {
        [JX_YAML_NULL] = "nothing",    [JX_YAML_BOOLEAN] = "a boolean",
        [JX_YAML_NUMBER] = "a number", [JX_YAML_STRING] = "a string",
        [JX_YAML_LIST] = "a list",     [JX_YAML_MAP] = "a map",
    };
    return names[kind];
}

static json_t *number_to_json(const JxYaml *node)
{
    /* A double would round a long id or seed. */
    gint64 whole;
    if (g_ascii_string_to_signed(node->text, 10, G_MININT64, G_MAXINT64, &whole, NULL) &&
        (double)whole == node->number)
        return json_integer(whole);
    json_t *number = jx_json_number(node->number);
    return number ? number : json_string(node->text);
}

json_t *jx_yaml_to_json(const JxYaml *node)
{
    json_t *value;
    switch (node ? node->kind : JX_YAML_NULL) {
    case JX_YAML_BOOLEAN:
        return json_boolean(node->boolean);
    case JX_YAML_NUMBER:
        return number_to_json(node);
    case JX_YAML_STRING:
        return json_string_nocheck(node->text);
    case JX_YAML_LIST:
        value = json_array();
        for (size_t i = 0; i < node->count; i++)
            json_array_append_new(value, jx_yaml_to_json(node->items[i]));
        return value;
    case JX_YAML_MAP:
        value = json_object();
        for (size_t i = 0; i < node->count; i++)
            json_object_set_new(value, node->keys[i]->text, jx_yaml_to_json(node->items[i]));
        return value;
    default:
        return json_null();
    }
}
