/* A job's containers: from what the workflow says of one to its spec. */
#pragma once

#include "workflow/steps/running_job.h"

/* Where a job container finds this machine's node. */
#define JX_NODE_MOUNT "/__e"

/* An evaluated `container` or service as a new object with `image`, and perhaps `credentials`,
 * `env`, `ports`, `volumes` and `options`. NULL if it names no image. */
json_t *jx_container_definition(json_t *value);

/* The variables that hold secrets go to job->sandbox_variables, and not into the spec. */
JxSpec *jx_job_container_spec(JxRunningJob *job, json_t *definition, GError **error);
/* For a job in a pod: JxSandboxRequest.folders. */
JxPathMap *jx_job_pod_folders(const JxRunningJob *job);
/* `mounts` is from jx_work_folder_action_mounts(). */
JxSpec *jx_action_container_spec(const JxRunningJob *job, const char *image,
                                 const JxPathMap *mounts, GError **error);
JxSpec *jx_service_spec(const JxRunningJob *job, const char *name, json_t *definition,
                        GError **error);
/* For a sandbox on this machine that only holds the cards of job->accel. */
JxSpec *jx_job_lease_spec(const JxRunningJob *job, GError **error);
/* Lets a container for steps find the services by name, once they have started. */
void jx_container_add_hosts(const JxRunningJob *job, JxSpec *spec);
/* Whether any text in a value, which may be NULL, has one of the run's secrets in it. */
bool jx_holds_secret(const JxRunningJob *job, const json_t *value);
