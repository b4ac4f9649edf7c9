/* The Kubernetes objects that we create for a job: a Job, and perhaps a Secret. */
#pragma once

#include "spec/spec.h"

#define JX_ID_DIGITS 12 /* of a session or an attempt */

/* On a Job, its pod and its Secret. */
#define JX_LABEL_MANAGER "app.kubernetes.io/managed-by" /* "jobexec" */
#define JX_LABEL_SESSION "jobexec/session"              /* the process that made it */
#define JX_LABEL_ATTEMPT "jobexec/attempt"
#define JX_LABEL_RESUME "jobexec/resume"

/* Refuses what the manifest cannot say. `session` may be NULL. */
json_t *jx_manifest_job(const JxSpec *spec, const char *session, const char *attempt,
                        GError **error);
/* Owned by `job`, as the cluster has it. NULL when the job has no secrets. */
json_t *jx_manifest_secret(const JxSpec *spec, const json_t *job);
/* The seconds between the stop signal and SIGKILL. */
gint64 jx_manifest_grace(const JxSpec *spec);
/* How many seconds from now the cluster should end the job, if nothing more is heard from us. */
gint64 jx_manifest_deadline(const JxSpec *spec);
/* The value of one of an object's labels, or NULL. */
const char *jx_manifest_label(const json_t *object, const char *label);
