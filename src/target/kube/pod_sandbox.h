/* A sandbox on a cluster: one Job, with a pod for each node. */
#pragma once

#include "target/kube/inquiry.h"
#include "target/kube/kube_job.h"

/* What the sandboxes of one process share. */
typedef struct {
    JxInquiries *inquiries;
    GHashTable *told; /* a set of the obstacles to a supervisor that the user knows of */
} JxPodShared;

/* For `resumes` see jx_kube_job_new(). */
void jx_pod_sandbox_open(JxSandbox *sandbox, JxJobGroup *group, JxPodShared *shared, bool resumes);
