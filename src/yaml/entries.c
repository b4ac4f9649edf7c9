/* The keys of a map: repeats, and `<<`. */
#include "base/caseless.h"
#include "yaml/tree.h"

typedef struct {
    GPtrArray *nodes; /* a key, its value, a key... from `first` on */
    guint first;
    GEqualFunc equal;
    GHashTable *seen; /* text -> key; NULL for a small map without `<<` */
} Entries;

/* An earlier key that is the same as the one at `place`, or NULL. */
static const JxYaml *find_earlier(const Entries *entries, guint place)
{
    const JxYaml *key = entries->nodes->pdata[place];
    if (entries->seen) {
        const JxYaml *earlier = g_hash_table_lookup(entries->seen, key->text);
        g_hash_table_insert(entries->seen, (void *)key->text, (void *)key);
        return earlier;
    }
    for (guint i = entries->first; i < place; i += 2) {
        const JxYaml *earlier = entries->nodes->pdata[i];
        if (entries->equal(earlier->text, key->text))
            return earlier;
    }
    return NULL;
}

/* A map's own keys win over merged ones, and an earlier source over a later one. */
static bool merge(const Entries *entries, guint place, GError **error)
{
    const JxYaml *value = entries->nodes->pdata[place + 1];
    g_ptr_array_remove_range(entries->nodes, place, 2);
    bool several = value->kind == JX_YAML_LIST;
    for (size_t i = 0; i < (several ? value->count : 1); i++) {
        const JxYaml *map = several ? value->items[i] : value;
        if (map->kind != JX_YAML_MAP)
            return jx_fail_at(error, map->at, "'<<' merges a map, or a list of maps");
        for (size_t j = 0; j < map->count; j++) {
            const JxYaml *key = map->keys[j];
            if (!g_hash_table_insert(entries->seen, (void *)key->text, (void *)key))
                continue;
            g_ptr_array_insert(entries->nodes, (int)place++, (void *)key);
            g_ptr_array_insert(entries->nodes, (int)place++, (void *)map->items[j]);
        }
    }
    return true;
}

bool jx_yaml_settle_entries(GPtrArray *nodes, guint first, const JxYamlRules *rules, GError **error)
{
    guint merging = nodes->len;
    for (guint i = first; i < nodes->len; i += 2) {
        const JxYamlNode *key = nodes->pdata[i];
        if (!key->node.text)
            return jx_fail_at(error, key->node.at,
                              "a key cannot be %s; if this is {{ }}, it needs a '$' before it",
                              jx_yaml_kind_name(key->node.kind));
        if (rules->merge_keys && !key->style && g_str_equal(key->node.text, "<<"))
            merging = i;
    }
    GEqualFunc equal = rules->fold_keys ? jx_caseless_equal : g_str_equal;
    bool merges = merging < nodes->len;
    bool large = nodes->len - first > 2 * JX_YAML_SMALL_MAP;
    g_autoptr(GHashTable) seen = merges || large ? g_hash_table_new(jx_caseless_hash, equal) : NULL;
    const Entries entries = {nodes, first, equal, seen};
    for (guint i = first; i < nodes->len; i += 2) {
        const JxYaml *key = nodes->pdata[i], *earlier = find_earlier(&entries, i);
        if (earlier)
            return jx_fail_at(error, key->at, "duplicate key '%s'; the first is on line %d",
                              key->text, earlier->at.line);
    }
    return !merges || merge(&entries, merging, error);
}
