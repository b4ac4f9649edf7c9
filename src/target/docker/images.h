/* Gets a job's image by its pull policy. */
#pragma once

#include "docker/engine.h"
#include "sandbox/observer.h"
#include "spec/spec.h"

typedef struct JxImages JxImages;
typedef struct JxImageRequest JxImageRequest;

/* With the engine's description of the image, or an error. The request is freed afterwards. */
typedef void (*JxImageReady)(json_t *image, const GError *error, void *data);

JxImages *jx_images_new(JxEngine *engine);
void jx_images_free(JxImages *images);
/* An image is pulled once for all requests, even with --pull=always. For a while after a registry
 * has failed, requests for that image get the same error, unless their job has retries. */
JxImageRequest *jx_images_get(JxImages *images, const JxSpec *spec, const JxObserver *observer,
                              void *observer_data, JxImageReady ready, void *data);
/* Accepts NULL. */
void jx_image_request_cancel(JxImageRequest *request);
/* The engine was away, so the pulls that have failed say nothing about their registries. */
void jx_images_forget_outages(JxImages *images);
/* Gets images in the background, one at a time, in the order asked. */
void jx_images_prefetch(JxImages *images, const JxSpec *spec);

/* Whether it is for our architecture, which is the supervisor's. */
bool jx_image_is_native(const json_t *image);
