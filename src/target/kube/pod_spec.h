/* A job's options as the spec of a pod. */
#pragma once

#include "spec/spec.h"

#define JX_CONTAINER_NAME "job"

/* Refuses the values that a pod cannot express. `secret` is the name of the job's Secret. */
json_t *jx_pod_spec(const JxSpec *spec, const char *secret, gint64 grace_seconds, GError **error);
