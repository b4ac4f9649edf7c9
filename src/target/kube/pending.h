/* A Job that does not run yet: reports why it waits, and gives up when it can never start. */
#pragma once

#include "kube/kube_api.h"
#include "sandbox/observer.h"
#include "session/process.h"
#include "spec/spec.h"
#include "target/kube/pod_status.h"

typedef struct JxPending JxPending;

/* Called from the loop, and may free the JxPending. */
typedef void (*JxPendingGiveUp)(const JxProcessEnd *end, void *data);

/* The observer's callbacks must not free the JxPending. */
JxPending *jx_pending_new(const JxNamespace *namespace, const JxSpec *spec,
                          const JxObserver *observer, void *observer_data, JxPendingGiveUp give_up,
                          void *data);
/* Accepts NULL. */
void jx_pending_free(JxPending *pending);
/* The Job exists. */
void jx_pending_follow(JxPending *pending, const json_t *job);
/* The cluster holds the job back for this reason, before it has a pod. --accel-wait counts. */
void jx_pending_hold(JxPending *pending, const char *reason);
/* With several pods: the one that is furthest behind, once all are there. */
void jx_pending_update(JxPending *pending, const json_t *pod, const JxPodStatus *status);
