/* Variables as Docker reads them from -e and --env-file, and secrets. No error quotes a value, nor
 * a secret's name, which after a slip is its value. */
#pragma once

#include "base/error.h"

/* NAME=VALUE as it is. A bare NAME gets our own value, and stays bare if we have none. */
char *jx_variable_resolve(const char *text, GError **error);
/* The same, but a NAME that we have no value for is an error, and so is what looks like a value. */
char *jx_secret_resolve(const char *text, GError **error);
/* Checks the name and the length of NAME=VALUE. */
bool jx_secret_check(const char *entry, GError **error);

/* The text of an env file or a secret file, with LF for every line end. */
char *jx_variables_text(const char *path, GError **error);
/* The NAME=VALUE entries of a file, in order. A bare NAME that we have no value for is left out. */
GPtrArray *jx_variables_read(const char *path, GError **error);
/* secret_file.c. The same for a dotenv file, in which such a NAME is an error. */
GPtrArray *jx_secrets_read(const char *path, GError **error);
