/* Capabilities in a create request. The engine takes any case, with or without "CAP_". */
#pragma once

#include "base/json.h"

/* Whether the list at `path`, such as "HostConfig.CapAdd", has `name`: "SYS_NICE" or "ALL". */
bool jx_lists_capability(const json_t *request, const char *path, const char *name);
/* Whether the container will have it. */
bool jx_holds_capability(const json_t *request, const char *name);
