/* A Kubernetes cluster as a target. A sandbox is a batch/v1 Job there. */
#pragma once

#include "sandbox/sandbox.h"

JxTarget jx_kube_target(const JxTargetSettings *settings);
