/* A Job that does not run yet: says why it waits, and tells when waiting is of no use. */
#pragma once

#include "cluster/namespace.h"
#include "cluster/pod_status.h"
#include "job/backend.h"

typedef struct JxPending JxPending;

/* Called from the loop; it may free the JxPending. */
typedef void (*JxPendingGiveUp)(const JxAttemptEnd *end, void *data);

/* The observer's callbacks must not free it. */
JxPending *jx_pending_new(const JxNamespace *namespace, const JxSpec *spec, const json_t *job,
                          const JxObserver *observer, void *observer_data, JxPendingGiveUp give_up,
                          void *data);
/* Accepts NULL. */
void jx_pending_free(JxPending *pending);
void jx_pending_see(JxPending *pending, const json_t *pod, const JxPodStatus *status);
