/* One attempt at a job: a Job from its creation to its deletion. */
#pragma once

#include "cluster/namespace.h"
#include "job/backend.h"

typedef struct JxKubeAttempt JxKubeAttempt;

/* As JxBackend.start. With `resume` it first looks for a Job that has the spec's key. */
JxKubeAttempt *jx_kube_attempt_start(JxNamespace *namespace, const JxSpec *spec, bool resume,
                                     const JxObserver *observer, JxAttemptEnded ended, void *data);
/* One that has no namespace, and only reports why. */
JxKubeAttempt *jx_kube_attempt_refuse(const GError *error, JxAttemptEnded ended, void *data);
void jx_kube_attempt_stop(void *handle, int signal);
void jx_kube_attempt_pause(void *handle, bool paused);
gint64 jx_kube_attempt_heard_until(void *handle);

/* News from the namespace's watch. None ends the attempt before it returns. */
void jx_kube_attempt_see(JxKubeAttempt *attempt, const json_t *pod, bool gone);
void jx_kube_attempt_tell_outage(const JxKubeAttempt *attempt);
void jx_kube_attempt_lose_sight(JxKubeAttempt *attempt, const GError *error);
