/* The session with one pod's supervisor. It runs over `exec`, and connects again whenever that
 * breaks, with no byte lost (session/resumable.h). */
#pragma once

#include "kube/pod_exec.h"
#include "session/resumable.h"
#include "session/session.h"

typedef enum {
    JX_CONNECTION_NEW,
    JX_CONNECTION_WORKS,      /* the pod has answered, though perhaps not lately */
    JX_CONNECTION_IMPOSSIBLE, /* the pod runs, but the cluster has never let us in */
    JX_CONNECTION_REFUSED,    /* the pod has given up on its client */
    JX_CONNECTION_ENDED,
} JxConnectionState;

typedef struct {
    JxSession *session;
    JxConnectionState state;
    char *problem; /* why the last connection ended; or NULL */

    /* The rest is private. */
    const JxNamespace *namespace;
    char *pod, *stream_id;
    bool collects, pod_runs;
    bool is_joined; /* the pod has spoken over this `exec`, and so has said what it still lacks */
    JxCallback changed;
    void *data;
    JxResumable stream;
    JxPodExec *exec;
    gint64 silence_ms, heard_at, asked_at, delay_ms;
    unsigned refusals, silent_beats;
    JxSource *retry, *beat, *flush;
} JxConnection;

/* It keeps trying until the pod's container has started: the less often, the more pods this
 * process has. `changed` must not free it. For `collects`
 * see JX_MODE_COLLECT. */
JxConnection *jx_connection_new(const JxNamespace *namespace, const char *pod, bool collects,
                                gint64 silence_ms, unsigned pod_count, JxCallback changed,
                                void *data);
/* Frees the session too. Accepts NULL. */
void jx_connection_free(JxConnection *connection);
/* The pod's status says that its container runs. */
void jx_connection_pod_runs(JxConnection *connection);
/* Up to when, by jx_now(), all that the pod has sent has arrived. */
gint64 jx_connection_heard_until(JxConnection *connection);
