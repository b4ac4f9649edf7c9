/* libyaml's events to a tree. libyaml resolves no types and follows no aliases. */
#include "base/text.h"
#include "yaml/number.h"
#include "yaml/tree.h"

#include <math.h>
#include <string.h>
#include <yaml.h>

#define STANDARD_TAG "tag:yaml.org,2002:"

enum {
    EXPANDED_BYTES_FACTOR = 10,
    BLOCK_BYTES = 16 << 10,
};

struct JxYamlFile {
    char *name, *text;
    GStringChunk *strings;
    GPtrArray *blocks, *indexes;
    char *free; /* in the last block, with this much room: */
    size_t room;
    const JxYaml *root;
};

typedef struct {
    yaml_parser_t yaml;
    yaml_event_t event;
    JxYamlFile *file;
    const JxYamlRules *rules;
    GHashTable *anchors;
    size_t nodes, bytes; /* so far, with every alias expanded */
    GPtrArray *children; /* of the lists and maps that are open, innermost last */
    const char *line;    /* in the text: the start of the last scalar's line, */
    int line_number;     /* since libyaml's marks do not count bytes */
    GError **error;
} Parser;

/* Zeroed memory that lasts as long as the file. */
static void *allocate(JxYamlFile *file, size_t size)
{
    if (size > file->room) {
        file->room = MAX(size, BLOCK_BYTES);
        file->free = g_malloc0(file->room);
        g_ptr_array_add(file->blocks, file->free);
    }
    file->room -= size;
    file->free += size;
    return file->free - size;
}

static JxPosition position_of(const Parser *parser, yaml_mark_t mark)
{
    return (JxPosition){parser->file->name, (int)mark.line + 1, (int)mark.column + 1};
}

static JxPosition here(const Parser *parser)
{
    return position_of(parser, parser->event.start_mark);
}

/* A no-break space beside a ':' or a '-', or in the indentation, on the line of a syntax error or
 * on the last one with text before it. Gives a line of 0 if there is none. */
static JxPosition find_no_break_space(const Parser *parser, JxPosition error_at)
{
    JxPosition at = {parser->file->name, 1, 1}, found = {0};
    int last_line_with_text = 0;
    const char *text = parser->file->text;
    for (const char *next = text; *next && at.line <= error_at.line;) {
        if (at.line < error_at.line && !g_ascii_isspace(*next))
            last_line_with_text = at.line;
        if (found.line < at.line && !strncmp(next, JX_NO_BREAK_SPACE, strlen(JX_NO_BREAK_SPACE)) &&
            (next == text || strchr(":- \n", next[-1]) || next[strlen(JX_NO_BREAK_SPACE)] == ':'))
            found = at;
        next = jx_yaml_advance(next, &at);
    }
    return found.line >= last_line_with_text ? found : (JxPosition){0};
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
    JxPosition odd_space = find_no_break_space(parser, at);
    if (odd_space.line)
        return jx_fail_at(parser->error, odd_space,
                          "not valid YAML: this is a no-break space (U+00A0); use a plain one");
    /* The scanner stands on the character that it could not take, and does not name it. */
    if (yaml->error == YAML_SCANNER_ERROR && yaml->unread && *yaml->buffer.pointer == '\t')
        return jx_fail_at(parser->error, at, "not valid YAML: a tab cannot stand here; use spaces");
    if (g_str_has_prefix(problem, "mapping values are not allowed"))
        return jx_fail_at(parser->error, at,
                          "not valid YAML: a ':' cannot start a value here; put text that holds "
                          "': ' in quotes, or check the indentation");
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
    JxYamlNode *node = allocate(parser->file, sizeof *node);
    node->node.kind = kind;
    node->node.at = here(parser);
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

static const char *line_start(Parser *parser, int number)
{
    JxPosition at = {.line = parser->line_number};
    while (*parser->line && at.line < number) {
        /* These bytes start every kind of line break. */
        parser->line += strcspn(parser->line, "\r\n\xC2\xE2");
        if (*parser->line)
            parser->line = jx_yaml_advance(parser->line, &at);
    }
    parser->line_number = at.line;
    return parser->line;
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
    node->style = styles[event->data.scalar.style];
    if (node->style == '"' && !g_utf8_validate_len(text, length, NULL))
        return jx_fail_at(parser->error, node->node.at,
                          "an escape here gives a NUL, or no character at all");
    node->node.text = g_string_chunk_insert_len(parser->file->strings, text, (gssize)length);
    node->line = line_start(parser, node->node.at.line);
    if (!node->style && !event->data.scalar.tag)
        node->node.kind = resolve(&node->node);
    if (parser->rules->old_octals && *text == '0' && !text[strspn(text, "01234567")])
        node->node.number = (double)g_ascii_strtoull(text, NULL, 8);
    return charge(parser, 0, length, 0);
}

static const JxYaml *read_node(Parser *parser, int depth);

/* Adds the children of a list or a map to parser->children, up to the event that closes it. */
static bool read_children(Parser *parser, JxYamlNode *parent, int depth)
{
    while (next_event(parser)) {
        yaml_event_type_t type = parser->event.type;
        if (type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT)
            return true;
        const JxYaml *child = read_node(parser, depth + 1);
        if (!child)
            return false;
        parent->height = MAX(parent->height, ((const JxYamlNode *)child)->height + 1);
        g_ptr_array_add(parser->children, (void *)child);
    }
    return false;
}

/* Every `stride`th of the children from `first` on. */
static const JxYaml **keep_children(const Parser *parser, guint first, guint stride, size_t count)
{
    const JxYaml **kept = allocate(parser->file, MAX(count, 1) * sizeof *kept);
    for (size_t i = 0; i < count; i++)
        kept[i] = parser->children->pdata[first + i * stride];
    return kept;
}

static bool read_list(Parser *parser, JxYamlNode *list, int depth)
{
    guint first = parser->children->len;
    if (!read_children(parser, list, depth))
        return false;
    list->node.count = parser->children->len - first;
    list->node.items = keep_children(parser, first, 1, list->node.count);
    g_ptr_array_set_size(parser->children, (int)first);
    return true;
}

static bool read_map(Parser *parser, JxYamlNode *map, int depth)
{
    guint first = parser->children->len;
    if (!read_children(parser, map, depth) ||
        !jx_yaml_settle_entries(parser->children, first, parser->rules, parser->error))
        return false;
    JxYaml *node = &map->node;
    node->count = (parser->children->len - first) / 2;
    node->keys = keep_children(parser, first, 2, node->count);
    node->items = keep_children(parser, first + 1, 2, node->count);
    g_ptr_array_set_size(parser->children, (int)first);
    if (node->count > JX_YAML_SMALL_MAP) {
        map->index = g_hash_table_new(g_str_hash, g_str_equal);
        g_ptr_array_add(parser->file->indexes, map->index);
        for (size_t i = 0; i < node->count; i++)
            g_hash_table_insert(map->index, (void *)node->keys[i]->text, GSIZE_TO_POINTER(i + 1));
    }
    return true;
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
        node->node.lost_bang = g_strcmp0(tag, "!") == 0;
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

static gboolean join_pair(const GMatchInfo *match, GString *result, void *unused)
{
    g_autofree char *escape = g_match_info_fetch(match, 0);
    if (escape[2]) {
        gunichar high = g_ascii_strtoull(escape + strlen("\\u"), NULL, 16) & 0x3FF;
        gunichar low = g_ascii_strtoull(escape + strlen("\\uD800\\u"), NULL, 16) & 0x3FF;
        g_string_append_printf(result, "\\U%08X", 0x10000 + (high << 10) + low);
    } else {
        g_string_append(result, escape);
    }
    return FALSE;
}

/* JSON writes an emoji as a pair of escapes, which libyaml refuses. Only in a file that is all JSON
 * does each backslash start an escape. Takes over `text`. */
static char *join_surrogates(char *text)
{
    json_auto_t *json = strcasestr(text, "\\ud") ? json_loads(text, 0, NULL) : NULL;
    if (!json)
        return text;
    g_autofree char *given = text;
    g_autoptr(GRegex) escape =
        g_regex_new("\\\\(ud[89ab]..\\\\u....|.)", G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    return g_regex_replace_eval(escape, given, -1, 0, 0, join_pair, NULL, NULL);
}

static JxYamlFile *parse(char *owned_text, const char *name, const JxYamlRules *rules,
                         GError **error)
{
    JxYamlFile *file = g_new0(JxYamlFile, 1);
    file->name = g_strdup(name);
    file->text = join_surrogates(owned_text);
    file->strings = g_string_chunk_new(4096);
    file->blocks = g_ptr_array_new_with_free_func(g_free);
    file->indexes = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref);

    g_autoptr(GHashTable) anchors = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) children = g_ptr_array_new();
    Parser parser = {.file = file,
                     .rules = rules,
                     .anchors = anchors,
                     .children = children,
                     .line = file->text,
                     .line_number = 1,
                     .error = error};
    yaml_parser_initialize(&parser.yaml);
    yaml_parser_set_encoding(&parser.yaml, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&parser.yaml, (const guchar *)file->text, strlen(file->text));
    if (!read_stream(&parser)) {
        g_clear_pointer(&file, jx_yaml_file_free);
    } else if (!file->root) {
        JxYamlNode *empty = node_new(&parser, JX_YAML_NULL);
        empty->node.at = (JxPosition){file->name, 1, 1};
        empty->line = empty->node.text = "";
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
    g_ptr_array_unref(file->blocks);
    g_ptr_array_unref(file->indexes);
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
