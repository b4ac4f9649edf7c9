/* Variables as Docker reads them from -e and --env-file; secrets are read alike. No error
 * quotes a value. */
#pragma once

#include "base/error.h"

/* NAME=VALUE as it is. A bare NAME gets our own value, and stays bare if we have none. */
char *jx_variable_resolve(const char *text, GError **error);
/* The same, but a NAME that we have no value for is an error. */
char *jx_secret_resolve(const char *text, GError **error);

/* The NAME=VALUE entries of a file, in order. A bare NAME that we have no value for is left out. */
GPtrArray *jx_variables_read(const char *path, GError **error);
/* The same, but such a NAME is an error, and `export` and quotes round a value are dropped. */
GPtrArray *jx_secrets_read(const char *path, GError **error);
