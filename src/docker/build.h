/* The Engine API's call that builds an image. */
#pragma once

#include "docker/engine.h"

typedef enum {
    JX_BUILDER_BUILDKIT,
    JX_BUILDER_CLASSIC,
} JxBuilder;

typedef struct {
    JxBuilder builder;
    int context;            /* a pipe that gives a tar stream */
    const char *dockerfile; /* its name in that stream */
} JxBuildRequest;

typedef struct {
    const char *image; /* the id, or NULL after an error */
    const GError *error;
    /* The names of the images that BuildKit could not get. It is asked without a session, so it
     * has no logins, and cannot even get a token for a public registry. */
    const GPtrArray *missing;
} JxBuildResult;

typedef struct {
    void (*output)(const char *text, void *data); /* must not clear the call */
    void (*done)(const JxBuildResult *result, void *data);
} JxBuildCallEvents;

void jx_api_build(JxCall **slot, JxEngine *engine, const JxBuildRequest *request,
                  const JxBuildCallEvents *events, void *data);
