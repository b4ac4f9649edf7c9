/* The text, variables and capabilities in the body of a request that creates a container or an
 * exec. */
#pragma once

#include "base/json.h"

/* JSON cannot carry other bytes, and to replace them would run something else than was asked. */
bool jx_check_utf8(const char *text, GError **error);
/* `words` ends with NULL. */
bool jx_check_command_utf8(const char *const *words, GError **error);

/* The value of a variable in Env: NULL when it is not there, "" when it is there with none. */
const char *jx_request_variable(const json_t *request, const char *name);
/* Adds the variable to Env, unless it is there. */
void jx_request_default_variable(json_t *request, const char *name, const char *value);

/* Whether the list at `path`, such as "HostConfig.CapAdd", has `name`: "SYS_NICE" or "ALL". The
 * engine takes any case, with or without "CAP_". */
bool jx_lists_capability(const json_t *request, const char *path, const char *name);
