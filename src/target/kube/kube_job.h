/* One Job, from its creation to the end of its pods. It is a resource of its sandbox's record from
 * before it is created, and target/kube/removal.h undoes that. */
#pragma once

#include "kube/pod_log.h"
#include "kube/pod_watch.h"
#include "sandbox/sandbox.h"
#include "target/kube/pod_plan.h"
#include "target/kube/pod_status.h"

/* The Jobs in one namespace, which share one watch on their pods. */
typedef struct {
    JxNamespace namespace; /* owns its name */
    JxLogPool *logs;
    const char *client_id;
    JxPodWatch *watch;
    GHashTable *jobs; /* of JxKubeJob, by attempt */
    bool has_job;     /* the namespace has accepted one of them */
} JxJobGroup;

/* `client_id` labels this process's Jobs. With `resumes` the group also watches the pods of other
 * processes. `kube`, `logs` and `client_id` outlive the group. */
JxJobGroup *jx_job_group_new(JxKube *kube, const char *namespace, JxLogPool *logs,
                             const char *client_id, bool resumes);
/* After all of its Jobs. */
void jx_job_group_free(JxJobGroup *group);

typedef struct {
    json_t *object; /* its newest state; NULL until the cluster has made it */
    const char *name;
    JxPodStatus status;
} JxPod;

typedef enum {
    JX_JOB_CREATING,
    JX_JOB_OVER_QUOTA, /* a quota has refused it, and the request is being repeated */
    JX_JOB_EXISTS,
    JX_JOB_DELETED, /* or that has been asked for */
} JxKubeJobState;

/* Read the members when `changed` comes, which is always from the loop. */
typedef struct {
    JxJobGroup *group;
    JxKubeJobState state;
    json_t *object;  /* as the cluster had it at first; NULL until it exists */
    bool is_adopted; /* an earlier process made it */
    JxPodLife life;
    unsigned count;
    JxPod *pods;         /* by rank */
    GError *error;       /* why it cannot start, or why nothing more is known about it */
    char *lacks_program; /* why the supervisor's Secret could not be made, or NULL */

    /* The rest is private. */
    JxSandbox *sandbox;
    JxPodPlan plan;
    JxCallback changed;
    void *data;
    char *attempt;
    json_t *manifest;
    JxKubeCall *call, *owned_calls[3];
    struct JxDeadline *deadline;
    struct JxPending *pending;
    JxSource *next, *quota_retry;
} JxKubeJob;

/* With `resumes` it first looks for a Job that has the spec's resume key. */
JxKubeJob *jx_kube_job_new(JxJobGroup *group, JxSandbox *sandbox, const JxPodPlan *plan,
                           bool resumes, JxCallback changed, void *data);
/* Accepts NULL. */
void jx_kube_job_free(JxKubeJob *job);

const char *jx_kube_job_name(const JxKubeJob *job);
/* Deletes it, and begins anew with a pod that has no supervisor. */
void jx_kube_job_make_plain(JxKubeJob *job);
/* It no longer waits to start. If it `runs`, its time-out counts from now. */
void jx_kube_job_end_wait(JxKubeJob *job, bool runs);
/* Whether a request that creates or deletes it is on its way. */
bool jx_kube_job_is_busy(const JxKubeJob *job);
/* Drops that request, so that it can no longer change the record. */
void jx_kube_job_freeze(JxKubeJob *job);
/* Its pods get their stop signal, and SIGKILL after their grace period. */
void jx_kube_job_delete(JxKubeJob *job);
/* Whether it goes with its record. One that does not runs on when we are killed. */
void jx_kube_job_set_recorded(JxKubeJob *job, bool recorded);
/* Notes when its workspace was listed, for whoever will fetch the results. */
void jx_kube_job_note_listing(JxKubeJob *job, gint64 listed_at);
/* What an earlier process has noted there, or 0. */
gint64 jx_kube_job_listing(const JxKubeJob *job);
