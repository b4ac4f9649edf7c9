/* What the parser keeps beside the public fields. Private to this folder. */
#pragma once

#include "yaml/yaml.h"

/* Up to here a search is as fast as a table, and much smaller. */
#define JX_YAML_SMALL_MAP 12

typedef struct {
    JxYaml node;       /* first, so that a JxYaml is its JxYamlNode */
    const char *line;  /* in the file's text: the start of a scalar's first line */
    char style;        /* its quote; '|' for either kind of block; else 0 */
    GHashTable *index; /* of a large map: key -> 1 + its place */
    /* With every alias expanded: */
    size_t nodes, bytes;
    int height;
} JxYamlNode;

/* Steps over one character of the source, as libyaml counts lines and columns. */
const char *jx_yaml_advance(const char *source, JxPosition *at);
/* `nodes` ends with a map's keys and values in turn, from `first` on. Refuses a repeated key, and
 * puts what `<<` stands for in its place. */
bool jx_yaml_settle_entries(GPtrArray *nodes, guint first, const JxYamlRules *rules,
                            GError **error);
