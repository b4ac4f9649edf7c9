/* A YAML file as a tree of typed nodes (the 1.2 core schema), each of which knows its place. */
#pragma once

#include "base/error.h"

#include <jansson.h>

typedef struct JxYamlFile JxYamlFile;
typedef struct JxYaml JxYaml;

typedef struct {
    const char *file;
    int line, column; /* from 1, in characters; 0 when only the file is known */
} JxPosition;

typedef enum {
    JX_YAML_NULL,
    JX_YAML_BOOLEAN,
    JX_YAML_NUMBER,
    JX_YAML_STRING,
    JX_YAML_LIST,
    JX_YAML_MAP,
} JxYamlKind;

/* Nodes are read-only and live as long as their file. An alias is its anchor's node. */
struct JxYaml {
    JxYamlKind kind;
    bool boolean;
    bool lost_bang; /* it was written after "! ", which YAML takes for a tag and drops */
    JxPosition at;
    const char *text; /* any scalar, as it was written ("3.10", "True", "~"); else NULL */
    double number;
    size_t count;               /* of a list's items or a map's entries; 0 for a scalar */
    const JxYaml *const *items; /* a list's items, or a map's values, in the file's order */
    const JxYaml *const *keys;  /* a map's keys: scalars, so each has `text` */
};

typedef struct {
    size_t max_bytes; /* of the file */
    size_t max_nodes; /* with every alias expanded; the expanded text may be 10 * max_bytes */
    bool merge_keys;  /* `<<` merges maps; otherwise it is a key like any other */
    bool fold_keys;   /* keys that differ only in case are duplicates */
    bool old_octals;  /* a number such as 0644 is octal, as in YAML 1.1 and for Kubernetes */
} JxYamlRules;

#define JX_YAML_MAX_DEPTH 50

/* Errors are "FILE:LINE:COLUMN: cause". */
JxYamlFile *jx_yaml_load(const char *path, const JxYamlRules *rules, GError **error);
/* The same for UTF-8 text; `name` is for messages. Both are copied. */
JxYamlFile *jx_yaml_parse(const char *text, const char *name, const JxYamlRules *rules,
                          GError **error);
void jx_yaml_file_free(JxYamlFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxYamlFile, jx_yaml_file_free)
/* Never NULL: an empty file holds a null. */
const JxYaml *jx_yaml_root(const JxYamlFile *file);
/* The text that it was parsed from. */
const char *jx_yaml_source(const JxYamlFile *file);

/* All of these accept NULL and a node of the wrong kind, so they can be chained. */

bool jx_yaml_is(const JxYaml *node, JxYamlKind kind);
/* The value under `key` (case matters), or NULL. Constant time. */
const JxYaml *jx_yaml_get(const JxYaml *map, const char *key);
/* The node of the key itself, for its position. */
const JxYaml *jx_yaml_key(const JxYaml *map, const char *key);
/* A scalar as it was written; NULL for a null, a list or a map. */
const char *jx_yaml_text(const JxYaml *node);
/* jx_yaml_text(jx_yaml_get(map, key)) */
const char *jx_yaml_get_text(const JxYaml *map, const char *key);
/* For "one or a list" keys such as `needs`: a scalar is a list of one, a null is an empty list.
 * For a map, they give its values. */
size_t jx_yaml_length(const JxYaml *node);
const JxYaml *jx_yaml_item(const JxYaml *node, size_t index);
/* The texts of those items, or of a map's keys, ending with NULL; "" for one that has none. Free
 * the list alone. */
const char **jx_yaml_texts(const JxYaml *node);

/* "a string", "a list", "nothing"...: for messages. */
const char *jx_yaml_kind_name(JxYamlKind kind);
/* Where byte `offset` of a scalar's text stands in the file, whatever the scalar's style. */
JxPosition jx_yaml_position_in(const JxYaml *scalar, size_t offset);
/* A new value; null for NULL. Whole numbers are integers; .inf and .nan stay strings. */
json_t *jx_yaml_to_json(const JxYaml *node);

/* Sets a JX_ERROR_INVALID "FILE:LINE:COLUMN: ..." and returns false. */
bool jx_fail_at(GError **error, JxPosition at, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Puts "FILE:LINE:COLUMN: " before an error that is already set, and returns false. */
bool jx_prefix_position(GError **error, JxPosition at);

/* Text that is copied from a web page may have these, and YAML takes them for letters. */
#define JX_NO_BREAK_SPACE "\u00a0"
