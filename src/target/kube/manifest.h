/* The Kubernetes objects that we create for a job: a Job, and what it owns. */
#pragma once

#include "target/kube/pod_plan.h"

#define JX_ID_DIGITS 12 /* of a client or an attempt */

/* On a Job, its pod and its Secret. */
#define JX_LABEL_MANAGER "app.kubernetes.io/managed-by" /* "jobexec" */
#define JX_LABEL_CLIENT_ID "jobexec/session" /* the id of the jobexec process that made it */
#define JX_LABEL_ATTEMPT "jobexec/attempt"
#define JX_LABEL_RESUME "jobexec/resume"
#define JX_LABEL_LIFE "jobexec/life" /* one of JX_LIFE_*, if its pods have a supervisor */

/* Refuses what the manifest cannot say. `client_id` may be NULL. */
json_t *jx_manifest_job(const JxPodPlan *plan, const char *client_id, const char *attempt,
                        GError **error);
JxPodLife jx_manifest_life(const json_t *job);

/* These belong to `job`, the Job as the cluster has it. Each is NULL where none is needed. */
json_t *jx_manifest_program(const JxPodPlan *plan, const json_t *job); /* a Secret */
json_t *jx_manifest_secret(const JxPodPlan *plan, const json_t *job);
json_t *jx_manifest_service(const JxPodPlan *plan, const json_t *job);

/* Whether the Job's deadline follows from --timeout. */
bool jx_manifest_job_has_time_limit(const JxSpec *spec);
/* The seconds between the stop signal and SIGKILL. */
gint64 jx_manifest_grace(const JxSpec *spec);
/* How many seconds from now the cluster should end the job, unless the deadline is moved. */
gint64 jx_manifest_deadline(const JxSpec *spec);
