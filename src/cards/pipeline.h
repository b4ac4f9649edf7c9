/* The pipeline job that a caller or a container belongs to. Its containers share their cards, and
 * get them from the lease of a job around them if there is one. */
#pragma once

#include "lockqueue/lock_queue.h"

/* Names the lease that a process or a container has been given. */
#define JX_LEASE_VARIABLE "JOBEXEC_LEASE"
/* See sandbox/scope.h. */
#define JX_SCOPE_VARIABLE "JOBEXEC_SCOPE"

/* The first that applies. */
typedef enum {
    JX_PIPELINE_JOBEXEC,   /* the caller descends from a job, or from the PID of `lease --while` */
    JX_PIPELINE_GITHUB,    /* it descends from a process named Runner.Worker */
    JX_PIPELINE_GITLAB,    /* the container has GitLab's job id */
    JX_PIPELINE_COMPOSE,   /* it has Compose's project */
    JX_PIPELINE_CONTAINER, /* the proxy's: a container with the engine's socket, and what it makes
                            */
    JX_PIPELINE_ALONE,
} JxPipelineKind;

typedef struct {
    JxPipelineKind kind;
    /* Equal for all of its containers, and at most 100 plain characters. A jobexec job's is its
     * scope. JX_PIPELINE_ALONE has a new one each time. */
    char *key;
    char *owner; /* the process whose end ends it (see base/owner.h), or NULL */
    char *title; /* such as "octo/repo run 17 job test"; safe to print; or NULL */
    /* The keys of all jobexec jobs and leases around the caller, ending with NULL. May be NULL. */
    char **within;
} JxPipelineJob;

/* Never NULL. `caller` is 0 if it is not known, and `labels` (a container's) may be NULL. */
JxPipelineJob *jx_pipeline_job_find(pid_t caller, const json_t *labels);
void jx_pipeline_job_free(JxPipelineJob *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxPipelineJob, jx_pipeline_job_free)

/* The title of the CI job that has these variables, or NULL. */
char *jx_pipeline_title(char **environment);

/* Tells every user's process that the descendants of `process` belong to the job with this scope,
 * whatever becomes of their environment. That lasts until jx_lock_free(). NULL if the runtime
 * folder cannot be written, where there is no lease to find either. */
JxLock *jx_pipeline_job_mark(pid_t process, const char *scope);
