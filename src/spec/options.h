/* The one table of job options. It drives the command line, --help, the manual page, completions,
 * the keys of a batch file and a workflow's container.options. */
#pragma once

#include "spec/spec.h"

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

typedef struct {
    const char *title;       /* NULL ends the list */
    const JxOption *options; /* a NULL name ends them */
} JxOptionGroup;

extern const JxOptionGroup jx_option_groups[];

/* By long name or alias; NULL if there is none. */
const JxOption *jx_option_find(const char *name);
/* Every long name, ending with NULL, for jx_suggestion(). Free the list alone, with g_free(). */
const char **jx_option_names(void);
/* Whether a job with no container can have the option with this long name. */
bool jx_option_suits_host(const char *name);
/* jx_arguments_parse() with the job options added to `syntax`. */
JxArguments *jx_options_parse(const char *const *words, JxSyntax syntax, GError **error);
