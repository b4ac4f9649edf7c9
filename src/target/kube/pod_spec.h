/* A job's options as the spec of a pod. */
#pragma once

#include "target/kube/pod_plan.h"

#define JX_PROGRAM_SUFFIX "-init"    /* ends the name of the Secret that holds the supervisor */
#define JX_SERVICE_PREFIX "service-" /* starts the name of a workflow service's container */
#define JX_RANK_ANNOTATION "batch.kubernetes.io/job-completion-index"

typedef struct {
    const char *job;
    const char *owned; /* of the Job's Secret, and of its Service */
} JxPodNames;

/* Refuses the values that a pod cannot express. */
json_t *jx_pod_spec(const JxPodPlan *plan, const JxPodNames *names, gint64 grace_seconds,
                    GError **error);

/* One of JX_LIFE_*; NULL for a plain pod. */
const char *jx_pod_life_name(JxPodLife life);
/* Whether it must know its command and its secrets, which otherwise come over the session. */
bool jx_pod_starts_alone(const JxPodPlan *plan);
/* The key of a NAME=VALUE in the Job's Secret. The job's own container has the number 0. */
char *jx_secret_key(guint container, const char *entry);
/* The NAME=VALUE that give a job with --nodes its first node's address. */
char **jx_first_node_variables(const JxSpec *spec, const char *address);
