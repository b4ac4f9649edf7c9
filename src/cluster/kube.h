/* Calls to the Kubernetes API: with a login that is kept fresh, and sent again while the server is
 * busy or restarting. */
#pragma once

#include "http/call.h"

enum {
    JX_KUBE_PATIENCE_MS = 5 * 60 * 1000 /* with a server that is busy or away */
};

typedef struct JxKube JxKube;
/* Lives in a slot, as a JxCall does, and must have one. */
typedef struct JxKubeCall JxKubeCall;

/* `context` is "" for the current one. Sends nothing. */
JxKube *jx_kube_new(const char *context, GError **error);
/* Clear its calls first. */
void jx_kube_free(JxKube *kube);
const char *jx_kube_namespace(const JxKube *kube);

/* The request must be safe to repeat, its body JSON, and its method and type constants. A reply
 * that has begun to stream is never asked for again. `done` is required, and `dropped` is not used.
 */
void jx_kube_call(JxKubeCall **slot, JxKube *kube, const JxRequest *request,
                  const JxCallEvents *events, void *data);
void jx_kube_call_clear(JxKubeCall **slot);
/* Accepts NULL. */
void jx_kube_call_pause(JxKubeCall *call, bool paused);
