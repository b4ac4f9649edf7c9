/* The Kubernetes objects that we create for a job: a Job, and perhaps a Secret. */
#pragma once

#include "spec/spec.h"

#define JX_ID_DIGITS 12 /* of a client or an attempt */

/* On a Job, its pod and its Secret. */
#define JX_LABEL_MANAGER "app.kubernetes.io/managed-by" /* "jobexec" */
#define JX_LABEL_CLIENT_ID "jobexec/session" /* the id of the jobexec process that made it */
#define JX_LABEL_ATTEMPT "jobexec/attempt"
#define JX_LABEL_RESUME "jobexec/resume"

/* Refuses what the manifest cannot say. `client_id` may be NULL. */
json_t *jx_manifest_job(const JxSpec *spec, const char *client_id, const char *attempt,
                        GError **error);
/* A Secret that belongs to `job`, the Job as the cluster has it. NULL when the job has no secrets.
 */
json_t *jx_manifest_secret(const JxSpec *spec, const json_t *job);
/* The seconds between the stop signal and SIGKILL. */
gint64 jx_manifest_grace(const JxSpec *spec);
/* How many seconds from now the cluster should end the job, unless the deadline is moved. */
gint64 jx_manifest_deadline(const JxSpec *spec);
