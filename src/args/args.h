/* Command lines in Docker's spelling: -dit, -eA=1, --net host, --init=false. */
#pragma once

#include "base/error.h"

typedef struct {
    const char *name;  /* without the dashes; NULL ends a table */
    char letter;       /* or 0 */
    const char *value; /* what --help calls its value; NULL for a switch */
    const char *help;
} JxFlag;

typedef struct {
    const JxFlag *flag;
    const char *value; /* "true" or "false" for a switch */
} JxGivenFlag;

typedef struct {
    GArray *flags;       /* of JxGivenFlag, in order: the command's own */
    GArray *job_options; /* of JxGivenFlag, in order: those of the option table */
    char **operands;     /* ends with NULL */
} JxArguments;

/* These look among the command's own flags. */
const char *jx_arguments_value(const JxArguments *arguments,
                               const char *name); /* the last, or NULL */
bool jx_arguments_switch(const JxArguments *arguments, const char *name);
/* Every value given, in order, ending with NULL. Free the list alone, with g_free(). */
const char **jx_arguments_values(const JxArguments *arguments, const char *name);
