/* The Engine API's call that builds an image, with the classic builder. */
#pragma once

#include "base/build_events.h"
#include "docker/engine.h"

/* The pipe `context` gives a tar stream, in which the Dockerfile has the name `dockerfile`. */
void jx_api_build(JxCall **slot, JxEngine *engine, const char *dockerfile, int context,
                  const JxBuildEvents *events, void *data);
