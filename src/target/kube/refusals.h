/* What has no meaning on a cluster is refused by name. */
#pragma once

#include "spec/spec.h"

bool jx_check_cluster_options(const JxSpec *spec, GError **error);
/* For a service in a workflow job's pod. */
bool jx_check_service_options(const JxSpec *spec, GError **error);
/* Why the job cannot run in a pod with no supervisor, and what to do; or NULL. */
const char *jx_need_of_supervisor(const JxSpec *spec);
/* For an option that has a meaning, but not with this value. Returns false. */
bool jx_refuse_value(GError **error, const char *option, const char *value, const char *expected);
