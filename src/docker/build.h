/* The Engine API's call that builds an image, with the classic builder. */
#pragma once

#include "docker/engine.h"

typedef struct {
    /* What the builder prints. It must not clear the call. */
    void (*output)(const char *text, void *data);
    /* With the image's id, or the error. */
    void (*done)(const char *image, const GError *error, void *data);
} JxBuildCallEvents;

/* The pipe `context` gives a tar stream, in which the Dockerfile has the name `dockerfile`. */
void jx_api_build(JxCall **slot, JxEngine *engine, const char *dockerfile, int context,
                  const JxBuildCallEvents *events, void *data);
