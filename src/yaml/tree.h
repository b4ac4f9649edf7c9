/* What the parser keeps beside the public fields. Private to this folder. */
#pragma once

#include "yaml/yaml.h"

typedef struct {
    JxYaml node;        /* first, so that a JxYaml is its JxYamlNode */
    const char *source; /* where a scalar starts in the file's text */
    char style;         /* its quote; '|' for either kind of block; else 0 */
    GHashTable *index;  /* of a large map: key -> 1 + its place */
    /* With every alias expanded: */
    size_t nodes, bytes;
    int height;
} JxYamlNode;

/* Steps over one character of the source, as libyaml counts lines and columns. */
const char *jx_yaml_advance(const char *source, JxPosition *at);
