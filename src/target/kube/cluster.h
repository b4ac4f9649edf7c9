/* A Kubernetes cluster as a target. A sandbox has no supervisor there: its command is a batch/v1
 * Job. */
#pragma once

#include "sandbox/sandbox.h"

/* For `resumes`, see JxTargetSettings. */
JxTarget jx_kube_target(bool resumes);
