/* actions/download-artifact. */
#pragma once

#include "workflow/builtin/invocation.h"

extern const JxBuiltin jx_builtin_download;
