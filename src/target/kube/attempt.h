/* One attempt at a job: a Job from its creation to its deletion. */
#pragma once

#include "kube/pod_log.h"
#include "kube/pod_watch.h"
#include "sandbox/observer.h"
#include "session/process.h"
#include "spec/spec.h"

/* The attempts in one namespace, which share one watch on their pods. */
typedef struct JxAttemptGroup JxAttemptGroup;
typedef struct JxKubeAttempt JxKubeAttempt;
typedef void (*JxKubeAttemptEnded)(const JxProcessEnd *end, void *data);

/* `client_id` labels this process's Jobs. With `resume`, the group also watches the pods of other
 * processes. `kube`, `logs` and `client_id` must outlive the group. */
JxAttemptGroup *jx_attempt_group_new(JxKube *kube, const char *namespace, JxLogPool *logs,
                                     const char *client_id, bool resume);
/* All of the group's attempts must have ended. */
void jx_attempt_group_free(JxAttemptGroup *group);

/* `ended` comes once, after all output. With `resume` it first looks for a Job that has the spec's
 * resume key. */
JxKubeAttempt *jx_kube_attempt_start(JxAttemptGroup *group, const JxSpec *spec, bool resume,
                                     const JxObserver *observer, JxKubeAttemptEnded ended,
                                     void *data);
void jx_kube_attempt_stop(void *handle, int signal, gint64 grace_ms);
void jx_kube_attempt_pause(void *handle, bool paused);
gint64 jx_kube_attempt_heard_until(void *handle);
