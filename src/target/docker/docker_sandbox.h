/* A sandbox on a Docker engine: one container, from its image and its cards to its teardown. */
#pragma once

#include "sandbox/sandbox.h"
#include "target/docker/engine_state.h"

void jx_docker_sandbox_open(JxDocker *docker, JxSandbox *sandbox);
