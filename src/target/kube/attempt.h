/* One attempt at a job: a Job from its creation to its deletion. */
#pragma once

#include "job/backend.h"
#include "kube/pod_log.h"
#include "kube/pod_watch.h"

/* The attempts in one namespace, which share one watch on their pods. */
typedef struct JxAttemptGroup JxAttemptGroup;
typedef struct JxKubeAttempt JxKubeAttempt;

/* `client_id` labels this process's Jobs. With `resume`, the group also watches the pods of other
 * processes. `kube`, `logs` and `client_id` must outlive the group. */
JxAttemptGroup *jx_attempt_group_new(JxKube *kube, const char *namespace, JxLogPool *logs,
                                     const char *client_id, bool resume);
/* All of the group's attempts must have ended. */
void jx_attempt_group_free(JxAttemptGroup *group);

/* As JxBackend.start. With `resume` it first looks for a Job that has the spec's resume key. */
JxKubeAttempt *jx_kube_attempt_start(JxAttemptGroup *group, const JxSpec *spec, bool resume,
                                     const JxObserver *observer, JxAttemptEnded ended, void *data);
/* An attempt that creates nothing, and ends with this error on the next turn of the loop. */
JxKubeAttempt *jx_kube_attempt_refuse(const GError *error, JxAttemptEnded ended, void *data);
void jx_kube_attempt_stop(void *handle, int signal);
void jx_kube_attempt_pause(void *handle, bool paused);
gint64 jx_kube_attempt_heard_until(void *handle);
