/* One namespace of one cluster, and what the jobs there share. */
#pragma once

#include "cluster/log.h"
#include "cluster/watch.h"

/* For jx_url_path(), with the namespace. */
#define JX_JOBS_PATH "/apis/batch/v1/namespaces/%s/jobs"

typedef struct {
    JxKube *kube;
    char *namespace;
    const char *session;
    JxLogPool *logs;
    JxWatch *watch;
    GHashTable *attempts; /* by the value of their label; each adds and removes itself */
    bool has_taken_job;
} JxSite;
