/* Variables as Docker reads them from -e and --env-file. No error quotes a value. */
#pragma once

#include "spec/spec.h"

/* Checks that the entry has a name, and is not too long. */
bool jx_variable_check(const char *text, GError **error);
/* NAME=VALUE as it is. A bare NAME gets our own value, and stays bare if we have none. */
char *jx_variable_resolve(const char *text, GError **error);

/* The text of an env file or a secret file, with LF for every line end. */
char *jx_variables_text(const char *path, GError **error);
/* The NAME=VALUE entries of a file, in order. A bare NAME that we have no value for is left out. */
GPtrArray *jx_variables_read(const char *path, GError **error);

JX_SETTER(jx_add_variable);
JX_SETTER(jx_add_variable_file);
void jx_finish_variables(JxSpec *spec);
