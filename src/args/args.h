/* Command lines in Docker's spelling: -dit, -eA=1, --net host, --init=false. */
#pragma once

#include "base/error.h"

typedef struct {
    const char *name;  /* without the dashes; NULL ends a table */
    char letter;       /* or 0 */
    const char *value; /* what --help calls its value; NULL for a switch */
    const char *help;
    const char *alias;   /* a second long name that --help leaves out, or NULL */
    bool value_optional; /* --name or --name=VALUE; alone, its value is "" */
} JxFlag;

typedef struct {
    const JxFlag *flag;
    const char *value; /* "true" or "false" for a switch */
} JxGivenFlag;

typedef struct {
    GArray *flags;       /* of JxGivenFlag, in order: the command's own */
    GArray *job_options; /* of JxGivenFlag, in order: those of the option table */
    char **operands;     /* ends with NULL */
    bool wants_help;
    /* Words after a --secret that may be the rest of its value, which the shell has split. They are
     * separated by blanks. No message may show them. NULL if there are none. */
    char *unsure_words;
} JxArguments;

typedef struct {
    const JxFlag *flags;            /* the command's own, or NULL; they hide job options */
    const JxFlag *const *job_flags; /* ends with NULL; or NULL */
    const char *const *unsupported; /* Docker's, with dashes, for JX_ERROR_DENIED; or NULL */
    bool flags_end_at_operand;
    bool offers_help; /* --help ends the scan, and so does -h where it means nothing else */
} JxSyntax;

/* `words` ends with NULL, and outlives the result. An error never quotes a flag's value. */
JxArguments *jx_arguments_parse(const char *const *words, const JxSyntax *syntax, GError **error);
void jx_arguments_free(JxArguments *arguments);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxArguments, jx_arguments_free)

/* A copy of a message, with *** for each of JxArguments.unsure_words, and then the reason. */
char *jx_hide_unsure_words(const char *message, const char *words);

/* Docker's words for the value of a switch: 1, t, true, 0, f, false and their capitals. */
bool jx_parse_switch(const char *text, bool *value, GError **error);

/* These look among the command's own flags. The last value counts; NULL if there is none. */
const char *jx_arguments_value(const JxArguments *arguments, const char *name);
bool jx_arguments_switch(const JxArguments *arguments, const char *name);
/* Every value given, in order, ending with NULL. Free the list alone, with g_free(). */
const char **jx_arguments_values(const JxArguments *arguments, const char *name);
