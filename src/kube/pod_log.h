/* The live output of one container of a pod. */
#pragma once

#include "kube/kube_api.h"

/* Bounds the streams that are open at once. When there are more logs, they take turns. All zeros is
 * an empty pool. */
typedef struct {
    unsigned open;
    GQueue waiting;
} JxLogPool;

typedef struct JxPodLog JxPodLog;

typedef struct {
    /* May pause the log, but not free it. */
    void (*output)(const char *bytes, size_t length, void *data);
    /* Only after jx_pod_log_finish(). `problem` says why output may be missing, or is NULL. */
    void (*ended)(const char *problem, void *data);
} JxPodLogEvents;

JxPodLog *jx_pod_log_new(const JxNamespace *namespace, JxLogPool *pool, const char *pod,
                         const char *container, const JxPodLogEvents *events, void *data);
/* Accepts NULL. */
void jx_pod_log_free(JxPodLog *log);
void jx_pod_log_pause(JxPodLog *log, bool paused);
/* Up to when, in the loop's time, all that the pod wrote has come; it lags during an outage. */
gint64 jx_pod_log_heard_until(const JxPodLog *log);
/* The container has ended: reads what is left. */
void jx_pod_log_finish(JxPodLog *log);
