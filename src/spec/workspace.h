/* Which mount is the workspace. */
#pragma once

#include "spec/spec.h"

JX_SETTER(jx_check_workspace);
bool jx_finish_workspace(JxSpec *spec, GError **error);
