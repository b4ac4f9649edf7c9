/* One namespace of one cluster, and what the jobs there share. */
#pragma once

#include "cluster/pod_log.h"
#include "cluster/pod_watch.h"

/* For jx_url_path(), with the namespace. */
#define JX_JOBS_PATH "/apis/batch/v1/namespaces/%s/jobs"

typedef struct {
    JxKube *kube;
    char *name;
    const char *session;
    JxLogPool *logs;
    JxPodWatch *watch;
    GHashTable *attempts; /* by the value of their label; each adds and removes itself */
    bool has_taken_job;
} JxNamespace;
