/* actions/upload-artifact and actions/upload-artifact/merge. */
#pragma once

#include "workflow/builtin/invocation.h"

extern const JxBuiltin jx_builtin_upload, jx_builtin_merge;
