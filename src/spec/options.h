/* The one table of job options. It drives the command line, --help, the manual page, completions,
 * the keys of a batch file and a workflow's container.options. */
#pragma once

#include "spec/option.h"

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
bool jx_option_is_for_cluster(const JxOption *option);
/* jx_arguments_parse() with the job options added to `syntax`. */
JxArguments *jx_options_parse(const char *const *words, JxSyntax syntax, GError **error);
