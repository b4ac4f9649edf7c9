/* actions/cache, actions/cache/restore and actions/cache/save. */
#pragma once

#include "workflow/builtin/invocation.h"

extern const JxBuiltin jx_builtin_cache, jx_builtin_cache_restore, jx_builtin_cache_save;
