/* A command in a pod's container, with its stdin and stdout. Any callback may free it. */
#pragma once

#include "kube/kube_api.h"

typedef struct JxPodExec JxPodExec;

typedef struct {
    void (*output)(const char *bytes, size_t length, void *data);
    /* Last. The error, which is never NULL, has the command's stderr or the server's refusal. */
    JxDone ended;
} JxPodExecEvents;

JxPodExec *jx_pod_exec_start(const JxNamespace *namespace, const char *pod, const char *container,
                             const char *const *argv, const JxPodExecEvents *events, void *data);
/* The command reads the end of its input. Accepts NULL. */
void jx_pod_exec_free(JxPodExec *exec);
void jx_pod_exec_write(JxPodExec *exec, const char *bytes, size_t length);
