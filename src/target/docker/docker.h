/* A Docker engine, or Podman's compatible service, as a target. */
#pragma once

#include "sandbox/sandbox.h"

JxTarget jx_docker_target(JxTargets *targets);
