/* A command that its pod runs by itself. Its output comes from the node's log, and its end from the
 * pod's status. */
#pragma once

#include "target/kube/kube_job.h"

typedef struct JxLogged JxLogged;

/* For a Job whose pod has started. It is freed when `ended` returns. */
JxLogged *jx_logged_new(JxKubeJob *job, const JxProcessEvents *events, void *data);
JxSandboxProcess jx_logged_process(JxLogged *logged);
/* The Job has changed. */
void jx_logged_update(JxLogged *logged);
