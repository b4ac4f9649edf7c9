/* What the build of an image reports. */
#pragma once

#include "base/error.h"

typedef struct {
    /* What the builder prints. It must not clear the call. */
    void (*output)(const char *text, void *data);
    /* With the image's id, or the error. */
    void (*done)(const char *image, const GError *error, void *data);
} JxBuildEvents;
