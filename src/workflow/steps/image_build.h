/* Builds a Docker action's image through the Engine API. */
#pragma once

#include "docker/engine.h"
#include "workflow/steps/site.h"

typedef struct JxImageBuild JxImageBuild;

/* With the image's id, or the error. Never called from inside a call to these functions; the build
 * is freed before it. */
typedef void (*JxImageBuilt)(const char *image, const GError *error, void *data);

/* The context is the Dockerfile's folder, less what its .dockerignore excludes. What the builder
 * says goes to the site's log. */
JxImageBuild *jx_image_build_start(const JxJobSite *site, JxEngine *engine, const char *dockerfile,
                                   JxImageBuilt done, void *data);
/* No callback follows. */
void jx_image_build_cancel(JxImageBuild *build);
