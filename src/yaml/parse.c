/* libyaml's events to a tree. libyaml resolves no types and follows no aliases. */
#include "base/text.h"
#include "yaml/number.h"
#include "yaml/tree.h"

#include <math.h>
#include <string.h>
#include <yaml.h>

#define STANDARD_TAG "tag:yaml.org,2002:"

enum {
    SMALL_MAP = 12, /* up to here a search is as fast as a table, and much smaller */
    EXPANDED_BYTES_FACTOR = 10,
};

struct JxYamlFile {
    char *name, *text;
    GStringChunk *strings;
    GPtrArray *nodes;
    const JxYaml *root;
};

typedef struct {
    yaml_parser_t yaml;
    yaml_event_t event;
    JxYamlFile *file;
    const JxYamlRules *rules;
    GHashTable *anchors;
    size_t nodes, bytes;  /* so far, with every alias expanded */
    const char *cursor;   /* the last scalar's place in the text, */
    JxPosition cursor_at; /* since libyaml's marks count characters */
    GError **error;
} Parser;

static void node_free(void *data)
{
    JxYamlNode *node = data;
    g_free((void *)node->node.items);
    g_free((void *)node->node.keys);
    g_clear_pointer(&node->index, g_hash_table_unref);
    g_free(node);
}

static JxPosition position_of(const Parser *parser, yaml_mark_t mark)
{
    return (JxPosition){parser->file->name, (int)mark.line + 1, (int)mark.column + 1};
}

static JxPosition here(const Parser *parser)
{
    return position_of(parser, parser->event.start_mark);
}

static bool fail_syntax(const Parser *parser)
{
    const yaml_parser_t *yaml = &parser->yaml;
    const char *problem = yaml->problem ? yaml->problem : "out of memory";
    JxPosition at = position_of(parser, yaml->problem_mark);
    if (yaml->error == YAML_READER_ERROR) {
        const char *text = parser->file->text;
        for (const char *next = text; *next && next < text + yaml->problem_offset;)
            next = jx_yaml_advance(next, &at);
    }
    if (!yaml->context)
        return jx_fail_at(parser->error, at, "not valid YAML: %s", problem);
    return jx_fail_at(parser->error, at, "not valid YAML: %s (%s from line %zu)", problem,
                      yaml->context, yaml->context_mark.line + 1);
}

static bool next_event(Parser *parser)
{
    yaml_event_delete(&parser->event);
    return yaml_parser_parse(&parser->yaml, &parser->event) || fail_syntax(parser);
}

static bool charge(Parser *parser, size_t nodes, size_t bytes, int depth)
{
    parser->nodes += nodes;
    parser->bytes += bytes;
    if (depth > JX_YAML_MAX_DEPTH)
        return jx_fail_at(parser->error, here(parser), "nested deeper than the limit of %d levels",
                          JX_YAML_MAX_DEPTH);
    if (parser->nodes > parser->rules->max_nodes)
        return jx_fail_at(parser->error, here(parser),
                          "more than the limit of %zu values, with aliases expanded",
                          parser->rules->max_nodes);
    if (parser->bytes > parser->rules->max_bytes * EXPANDED_BYTES_FACTOR)
        return jx_fail_at(parser->error, here(parser),
                          "more than the limit of %zu bytes of text, with aliases expanded",
                          parser->rules->max_bytes * EXPANDED_BYTES_FACTOR);
    return true;
}

static JxYamlNode *node_new(Parser *parser, JxYamlKind kind)
{
    JxYamlNode *node = g_new0(JxYamlNode, 1);
    node->node.kind = kind;
    node->node.at = here(parser);
    g_ptr_array_add(parser->file->nodes, node);
    return node;
}

/* Whether `text` is the word in lower case, in upper case, or capitalised. */
static bool spells(const char *text, const char *lower, const char *upper)
{
    return (*text == *lower || *text == *upper) &&
           (g_str_equal(text + 1, lower + 1) || g_str_equal(text, upper));
}

static JxYamlKind resolve(JxYaml *node)
{
    const char *text = node->text;
    if (!*text || g_str_equal(text, "~") || spells(text, "null", "NULL"))
        return JX_YAML_NULL;
    node->boolean = spells(text, "true", "TRUE");
    if (node->boolean || spells(text, "false", "FALSE"))
        return JX_YAML_BOOLEAN;
    const char *digits = text + (*text == '-' || *text == '+');
    if (*digits == '.' && spells(digits + 1, "inf", "INF"))
        node->number = *text == '-' ? -INFINITY : INFINITY;
    else if (*text == '.' && (spells(text + 1, "nan", "NAN") || g_str_equal(text, ".NaN")))
        node->number = NAN;
    else if (!jx_parse_number(text, &node->number))
        return JX_YAML_STRING;
    return JX_YAML_NUMBER;
}

static bool apply_tag(const Parser *parser, JxYaml *node, const char *tag)
{
    static const struct {
        const char *tag;
        JxYamlKind kind;
    } tags[] = {
        {"!", JX_YAML_STRING},
        {STANDARD_TAG "str", JX_YAML_STRING},
        {STANDARD_TAG "int", JX_YAML_NUMBER},
        {STANDARD_TAG "float", JX_YAML_NUMBER},
        {STANDARD_TAG "bool", JX_YAML_BOOLEAN},
        {STANDARD_TAG "null", JX_YAML_NULL},
        {STANDARD_TAG "seq", JX_YAML_LIST},
        {STANDARD_TAG "map", JX_YAML_MAP},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(tags); i++) {
        if (!g_str_equal(tag, tags[i].tag))
            continue;
        if (node->text && tags[i].kind != JX_YAML_STRING)
            node->kind = resolve(node);
        return node->kind == tags[i].kind ||
               jx_fail_at(parser->error, node->at, "the tag asks for %s, but this is %s",
                          jx_yaml_kind_name(tags[i].kind), jx_yaml_kind_name(node->kind));
    }
    return jx_fail_at(parser->error, node->at,
                      "unknown tag '%s'; put a value that starts with '!' in quotes", tag);
}

static const char *source_at(Parser *parser, JxPosition wanted)
{
    JxPosition *at = &parser->cursor_at;
    while (*parser->cursor &&
           (at->line < wanted.line || (at->line == wanted.line && at->column < wanted.column)))
        parser->cursor = jx_yaml_advance(parser->cursor, at);
    return parser->cursor;
}

static bool read_scalar(Parser *parser, JxYamlNode *node)
{
    static const char styles[] = {
        [YAML_SINGLE_QUOTED_SCALAR_STYLE] = '\'',
        [YAML_DOUBLE_QUOTED_SCALAR_STYLE] = '"',
        [YAML_LITERAL_SCALAR_STYLE] = '|',
        [YAML_FOLDED_SCALAR_STYLE] = '|',
    };
    const yaml_event_t *event = &parser->event;
    const char *text = (const char *)event->data.scalar.value;
    size_t length = event->data.scalar.length;
    if (strlen(text) != length || !g_utf8_validate_len(text, length, NULL))
        return jx_fail_at(parser->error, node->node.at,
                          "an escape here gives a NUL, or no character at all");
    node->node.text = g_string_chunk_insert_len(parser->file->strings, text, (gssize)length);
    node->style = styles[event->data.scalar.style];
    node->source = source_at(parser, node->node.at);
    if (!node->style && !event->data.scalar.tag)
        node->node.kind = resolve(&node->node);
    return charge(parser, 0, length, 0);
}

static const JxYaml *read_node(Parser *parser, int depth);

/* Reads the children of a list or a map, up to the event that closes it. */
static bool read_children(Parser *parser, JxYamlNode *parent, int depth, GPtrArray *children)
{
    while (next_event(parser)) {
        yaml_event_type_t type = parser->event.type;
        if (type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT)
            return true;
        const JxYaml *child = read_node(parser, depth + 1);
        if (!child)
            return false;
        parent->height = MAX(parent->height, ((const JxYamlNode *)child)->height + 1);
        g_ptr_array_add(children, (void *)child);
    }
    return false;
}

static bool read_list(Parser *parser, JxYamlNode *list, int depth)
{
    GPtrArray *items = g_ptr_array_new();
    bool read = read_children(parser, list, depth, items);
    list->node.count = items->len;
    list->node.items = (const JxYaml **)g_ptr_array_free(items, FALSE);
    return read;
}

typedef struct {
    GPtrArray *keys, *values;
    GHashTable *seen; /* text -> key */
} Entries;

static guint folded_hash(const void *text)
{
    guint hash = 0;
    for (const char *at = text; *at; at++)
        hash = hash * 33 + (guchar)g_ascii_tolower(*at);
    return hash;
}

static gboolean folded_equal(const void *left, const void *right)
{
    return g_ascii_strcasecmp(left, right) == 0;
}

static bool is_merge_key(const Parser *parser, const JxYaml *key)
{
    return parser->rules->merge_keys && !((const JxYamlNode *)key)->style &&
           g_str_equal(key->text, "<<");
}

/* A map's own keys win over merged ones, and an earlier source over a later one. */
static bool merge(const Parser *parser, Entries *entries, const JxYaml *value)
{
    bool several = value->kind == JX_YAML_LIST;
    for (size_t i = 0; i < (several ? value->count : 1); i++) {
        const JxYaml *map = several ? value->items[i] : value;
        if (map->kind != JX_YAML_MAP)
            return jx_fail_at(parser->error, map->at, "'<<' merges a map, or a list of maps");
        for (size_t j = 0; j < map->count; j++) {
            const JxYaml *key = map->keys[j];
            if (!g_hash_table_insert(entries->seen, (void *)key->text, (void *)key))
                continue;
            g_ptr_array_add(entries->keys, (void *)key);
            g_ptr_array_add(entries->values, (void *)map->items[j]);
        }
    }
    return true;
}

static bool collect_entries(const Parser *parser, const GPtrArray *children, Entries *entries)
{
    for (guint i = 0; i < children->len; i += 2) {
        const JxYaml *key = children->pdata[i];
        if (!key->text)
            return jx_fail_at(parser->error, key->at,
                              "a key cannot be %s; if this is {{ }}, it needs a '$' before it",
                              jx_yaml_kind_name(key->kind));
        const JxYaml *first = g_hash_table_lookup(entries->seen, key->text);
        if (first)
            return jx_fail_at(parser->error, key->at, "duplicate key '%s'; the first is on line %d",
                              key->text, first->at.line);
        g_hash_table_insert(entries->seen, (void *)key->text, (void *)key);
    }
    for (guint i = 0; i < children->len; i += 2) {
        if (!is_merge_key(parser, children->pdata[i])) {
            g_ptr_array_add(entries->keys, children->pdata[i]);
            g_ptr_array_add(entries->values, children->pdata[i + 1]);
        } else if (!merge(parser, entries, children->pdata[i + 1])) {
            return false;
        }
    }
    return true;
}

static bool read_map(Parser *parser, JxYamlNode *map, int depth)
{
    g_autoptr(GPtrArray) children = g_ptr_array_new();
    if (!read_children(parser, map, depth, children))
        return false;
    g_autoptr(GHashTable) seen = parser->rules->fold_keys
                                     ? g_hash_table_new(folded_hash, folded_equal)
                                     : g_hash_table_new(g_str_hash, g_str_equal);
    Entries entries = {g_ptr_array_new(), g_ptr_array_new(), seen};
    bool collected = collect_entries(parser, children, &entries);
    JxYaml *node = &map->node;
    node->count = entries.keys->len;
    node->keys = (const JxYaml **)g_ptr_array_free(entries.keys, FALSE);
    node->items = (const JxYaml **)g_ptr_array_free(entries.values, FALSE);
    if (node->count > SMALL_MAP) {
        map->index = g_hash_table_new(g_str_hash, g_str_equal);
        for (size_t i = 0; i < node->count; i++)
            g_hash_table_insert(map->index, (void *)node->keys[i]->text, GSIZE_TO_POINTER(i + 1));
    }
    return collected;
}

static const JxYaml *read_alias(Parser *parser, int depth)
{
    const char *name = (const char *)parser->event.data.alias.anchor;
    const JxYamlNode *node = g_hash_table_lookup(parser->anchors, name);
    if (!node) {
        jx_fail_at(parser->error, here(parser), "no anchor '&%s' ends before this alias", name);
        return NULL;
    }
    return charge(parser, node->nodes, node->bytes, depth + node->height) ? &node->node : NULL;
}

static const char *keep(const Parser *parser, const yaml_char_t *text)
{
    return text ? g_string_chunk_insert(parser->file->strings, (const char *)text) : NULL;
}

static const JxYaml *read_node(Parser *parser, int depth)
{
    const yaml_event_t *event = &parser->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(parser, depth);
    size_t nodes_before = parser->nodes, bytes_before = parser->bytes;
    if (!charge(parser, 1, 0, depth))
        return NULL;

    JxYamlNode *node;
    const char *anchor, *tag;
    bool read;
    if (event->type == YAML_SCALAR_EVENT) {
        anchor = keep(parser, event->data.scalar.anchor);
        tag = keep(parser, event->data.scalar.tag);
        node = node_new(parser, JX_YAML_STRING);
        read = read_scalar(parser, node);
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        anchor = keep(parser, event->data.sequence_start.anchor);
        tag = keep(parser, event->data.sequence_start.tag);
        node = node_new(parser, JX_YAML_LIST);
        read = read_list(parser, node, depth);
    } else {
        anchor = keep(parser, event->data.mapping_start.anchor);
        tag = keep(parser, event->data.mapping_start.tag);
        node = node_new(parser, JX_YAML_MAP);
        read = read_map(parser, node, depth);
    }
    if (!read || (tag && !apply_tag(parser, &node->node, tag)))
        return NULL;
    node->nodes = parser->nodes - nodes_before;
    node->bytes = parser->bytes - bytes_before;
    if (anchor)
        g_hash_table_insert(parser->anchors, (void *)anchor, node);
    return &node->node;
}

static bool read_stream(Parser *parser)
{
    while (next_event(parser)) {
        switch (parser->event.type) {
        case YAML_STREAM_START_EVENT:
        case YAML_DOCUMENT_END_EVENT:
            break;
        case YAML_DOCUMENT_START_EVENT:
            if (parser->file->root)
                return jx_fail_at(parser->error, here(parser),
                                  "a second YAML document starts here; a file holds only one");
            break;
        case YAML_STREAM_END_EVENT:
            return true;
        default:
            parser->file->root = read_node(parser, 0);
            if (!parser->file->root)
                return false;
        }
    }
    return false;
}

static JxYamlFile *parse(char *owned_text, const char *name, const JxYamlRules *rules,
                         GError **error)
{
    JxYamlFile *file = g_new0(JxYamlFile, 1);
    file->name = g_strdup(name);
    file->text = owned_text;
    file->strings = g_string_chunk_new(4096);
    file->nodes = g_ptr_array_new_with_free_func(node_free);

    g_autoptr(GHashTable) anchors = g_hash_table_new(g_str_hash, g_str_equal);
    const JxPosition start = {file->name, 1, 1};
    Parser parser = {.file = file,
                     .rules = rules,
                     .anchors = anchors,
                     .cursor = file->text,
                     .cursor_at = start,
                     .error = error};
    yaml_parser_initialize(&parser.yaml);
    yaml_parser_set_encoding(&parser.yaml, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&parser.yaml, (const guchar *)file->text, strlen(file->text));
    if (!read_stream(&parser)) {
        g_clear_pointer(&file, jx_yaml_file_free);
    } else if (!file->root) {
        JxYamlNode *empty = node_new(&parser, JX_YAML_NULL);
        empty->node.at = start;
        empty->source = empty->node.text = "";
        file->root = &empty->node;
    }
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.yaml);
    return file;
}

JxYamlFile *jx_yaml_parse(const char *text, const char *name, const JxYamlRules *rules,
                          GError **error)
{
    if (strlen(text) > rules->max_bytes) {
        jx_fail(error, JX_ERROR_INVALID, "%s: larger than the limit of %zu bytes", name,
                rules->max_bytes);
        return NULL;
    }
    return parse(g_utf8_make_valid(text, -1), name, rules, error);
}

JxYamlFile *jx_yaml_load(const char *path, const JxYamlRules *rules, GError **error)
{
    char *text = jx_read_text(path, rules->max_bytes, error);
    return text ? parse(text, path, rules, error) : NULL;
}

void jx_yaml_file_free(JxYamlFile *file)
{
    if (!file)
        return;
    g_ptr_array_unref(file->nodes);
    g_string_chunk_free(file->strings);
    g_free(file->text);
    g_free(file->name);
    g_free(file);
}

const JxYaml *jx_yaml_root(const JxYamlFile *file)
{
    return file->root;
}

const char *jx_yaml_source(const JxYamlFile *file)
{
    return file->text;
}
