/* Follows all pods with a label over one connection, however often that breaks or expires. */
#pragma once

#include "kube/kube_api.h"

typedef struct JxPodWatch JxPodWatch;

/* Neither callback may free the watch. */
typedef struct {
    /* The pod's newest state; with `gone`, its last. */
    void (*changed)(const json_t *pod, bool gone, void *data);
    /* With an error, the watch has stopped until jx_pod_watch_retry(). With NULL, the server has
     * been out of reach for a while, and the watch keeps trying. */
    void (*trouble)(const GError *error, void *data);
} JxPodWatchEvents;

JxPodWatch *jx_pod_watch_new(const JxNamespace *namespace, const char *selector,
                             const JxPodWatchEvents *events, void *data);
void jx_pod_watch_free(JxPodWatch *watch);
/* Starts the watch again, if it has failed. */
void jx_pod_watch_retry(JxPodWatch *watch);
/* Calls `changed` again, from inside, for each pod with this value of the label. */
void jx_pod_watch_replay(const JxPodWatch *watch, const char *label, const char *value);
