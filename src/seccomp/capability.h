/* The capabilities that a create request gives its container. */
#pragma once

#include "base/json.h"

/* Whether the container will have this one, such as "SYS_NICE". */
bool jx_holds_capability(const json_t *request, const char *name);
