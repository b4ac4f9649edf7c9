/* Builds an image from a Dockerfile on this machine, with BuildKit where the engine has it. */
#pragma once

#include "docker/engine.h"
#include "sandbox/sandbox.h"

/* The context is the Dockerfile's folder, less what its .dockerignore excludes. Base images that
 * the engine lacks are pulled first, and `output` says so. The slot is NULL again when `done` runs,
 * which is never inside this call. */
void jx_docker_build(JxImageBuild **slot, JxEngine *engine, const char *dockerfile,
                     const JxBuildEvents *events, void *data);
/* No callback follows. Accepts an empty slot. */
void jx_docker_build_cancel(JxImageBuild **slot);
