/* What has no meaning on a cluster is refused by name. */
#pragma once

#include "spec/spec.h"

bool jx_check_cluster_options(const JxSpec *spec, GError **error);
/* For an option that has a meaning, but not with this value. Returns false. */
bool jx_refuse_value(GError **error, const char *option, const char *value, const char *expected);
