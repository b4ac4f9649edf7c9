/* Follows all pods with a label over one connection, however often that breaks or expires. */
#pragma once

#include "cluster/kube.h"

typedef struct JxPodWatch JxPodWatch;

/* Neither may free the watch. */
typedef struct {
    /* The pod's newest state; with `gone`, its last. */
    void (*changed)(const json_t *pod, bool gone, void *data);
    /* With an error it has stopped, until jx_pod_watch_revive(). With none it has been cut off for
     * a while, and goes on trying. */
    void (*trouble)(const GError *error, void *data);
} JxPodWatchEvents;

JxPodWatch *jx_pod_watch_new(JxKube *kube, const char *namespace, const char *selector,
                             const JxPodWatchEvents *events, void *data);
void jx_pod_watch_free(JxPodWatch *watch);
/* Starts it again, if it has failed. */
void jx_pod_watch_revive(JxPodWatch *watch);
/* A pod that it has seen with this value of the label, or NULL. */
const json_t *jx_pod_watch_find(const JxPodWatch *watch, const char *label, const char *value);
