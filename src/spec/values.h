/* Readers of options' values, and the setters that serve many options. */
#pragma once

#include "spec/spec.h"

bool jx_invalid(GError **error, const char *value, const char *expected);
bool jx_read_integer(const char *text, gint64 lowest, gint64 highest, gint64 *number,
                     GError **error);
bool jx_is_one_of(const char *word, const char *choices); /* "a|b|c" */
/* One record of comma-separated fields, where double quotes hold a comma. */
char **jx_split_fields(const char *text, GError **error);
/* Cuts `text` at the first `separator` and gives what follows it, or NULL if there is none. */
char *jx_cut(char *text, char separator);

/* These write into the request, at the option's path. */
JX_SETTER(jx_set_text);
JX_SETTER(jx_set_choice); /* the choices are the name of the flag's value */
JX_SETTER(jx_set_switch);
JX_SETTER(jx_set_integer);
JX_SETTER(jx_set_size);
JX_SETTER(jx_set_nanoseconds);
JX_SETTER(jx_add_text);
JX_SETTER(jx_add_pair);

/* These write into the option's field. */
JX_SETTER(jx_keep_text);
JX_SETTER(jx_keep_switch);
JX_SETTER(jx_keep_milliseconds);
JX_SETTER(jx_keep_item);
