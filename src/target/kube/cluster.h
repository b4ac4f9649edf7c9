/* The Kubernetes back end: each attempt of a job is a batch/v1 Job. */
#pragma once

#include "job/backend.h"

/* Reads the kubeconfig for the context of `spec`, and sends nothing yet. The back end's jobs may
 * name other contexts and namespaces. With `resume`, a job attaches to the Job that an earlier
 * process left under its JxSpec.resume_key, if there is one, in place of starting anew. */
JxBackend *jx_cluster_backend_new(const JxSpec *spec, bool resume, GError **error);

/* These two take a finished spec, and need no cluster and no kubeconfig. */

/* Refuses, by name, what has no meaning on a cluster. */
bool jx_cluster_check(const JxSpec *spec, GError **error);
/* The Job that would be created, after the same check. It holds no value of a secret. */
json_t *jx_cluster_manifest(const JxSpec *spec, GError **error);
