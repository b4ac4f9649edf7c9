/* One job option: a row of the table in spec/options.c. */
#pragma once

#include "args/args.h"

typedef struct JxSpec JxSpec;

typedef enum {
    JX_OPTION_SINGLE, /* one value; the last wins */
    JX_OPTION_SWITCH, /* "true" or "false" */
    JX_OPTION_LIST,   /* may be repeated */
    JX_OPTION_MAP,    /* a list of NAME=VALUE, which a file may also write as a mapping */
} JxOptionKind;

typedef struct JxOption JxOption;
typedef bool (*JxOptionSetter)(JxSpec *spec, const JxOption *option, const char *value,
                               GError **error);

struct JxOption {
    JxFlag flag; /* first, so that a job option's JxFlag is its JxOption */
    JxOptionKind kind;
    JxOptionSetter set; /* NULL when it is enough to know that it was given */
    const char *path;   /* for setters that serve many options: the place in the request, */
    size_t field;       /* or the offset in JxSpec */
};

/* Starts the declaration or the definition of a JxOptionSetter. */
#define JX_SETTER(name) \
    bool name(JxSpec *spec, const JxOption *option, const char *value, GError **error)
