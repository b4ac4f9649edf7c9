/* How far the pull of an image has come. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
    JX_PULL_STALL_MS = 120 * 1000 /* a pull that makes no progress for this long starts again */
};

typedef enum {
    JX_PULL_STARTED,
    JX_PULL_MOVED,
    JX_PULL_SUCCEEDED,
    JX_PULL_FAILED,
} JxPullStage;

typedef struct JxPullProgress {
    const char *image;
    JxPullStage stage;
    unsigned layers, layers_done;
    unsigned layers_unsized;   /* a layer's size is known only once its download begins */
    gint64 bytes, bytes_total; /* downloaded, of the layers whose size is known so far */
    bool extracting;           /* nothing is left to download */
    gint64 elapsed_ms;
    /* With JX_PULL_SUCCEEDED: */
    const char *digest; /* or NULL */
    bool up_to_date;
} JxPullProgress;
