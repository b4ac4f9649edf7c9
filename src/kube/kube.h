/* The connection to a Kubernetes API server. It keeps the login fresh, and repeats a call while the
 * server is busy or restarting. kube_api.h has the calls by name. */
#pragma once

#include "http/websocket.h"
#include "kube/kubeconfig.h"

enum {
    JX_KUBE_RETRY_MS = 5 * 60 * 1000 /* how long a busy or absent server is asked again */
};

typedef struct JxKube JxKube;
/* Lives in a slot, as a JxCall does, but the slot must not be NULL. */
typedef struct JxKubeCall JxKubeCall;

/* For `files` and `context`, see jx_kubeconfig_load(). Sends nothing. */
JxKube *jx_kube_new(const char *files, const char *context, GError **error);
/* Clear its calls first. */
void jx_kube_free(JxKube *kube);
const JxKubeconfig *jx_kube_config(const JxKube *kube);

/* The request must be safe to repeat, its body JSON, and its method and type constants. A reply
 * that has begun to stream is never asked for again. `done` is required, and `dropped` is not used.
 */
void jx_kube_call(JxKubeCall **slot, JxKube *kube, const JxRequest *request,
                  const JxCallEvents *events, void *data);
void jx_kube_call_clear(JxKubeCall **slot);
/* Accepts NULL. */
void jx_kube_call_pause(JxKubeCall *call, bool paused);

/* It is tried only once. */
JxWebSocket *jx_kube_open_websocket(JxKube *kube, const char *path, const char *protocol,
                                    const JxWebSocketEvents *events, void *data);
/* A request was refused, so the next one gets a new login, if there is a way to. */
void jx_kube_doubt_login(JxKube *kube);
