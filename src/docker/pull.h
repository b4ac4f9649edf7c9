/* Pulls an image: with the user's login, and again after a fault that may pass. */
#pragma once

#include "docker/engine.h"

enum {
    JX_PULL_STALL_MS = 120 * 1000
};

typedef struct JxPull JxPull;

typedef struct {
    const char *image;
    const char *platform;            /* or NULL */
    const char *username, *password; /* or NULL for the login that Docker would use */
    gint64 stall_ms; /* an attempt with no progress for so long is given up; 0 for never */
} JxPullRequest;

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
    unsigned layers_unsized;   /* a size is told only when its download begins */
    gint64 bytes, bytes_total; /* downloaded, of the layers whose size is known so far */
    bool extracting;           /* nothing is left to download */
    gint64 elapsed_ms;
    /* With JX_PULL_SUCCEEDED: */
    const char *digest; /* or NULL */
    bool up_to_date;
} JxPullProgress;

/* Any member may be NULL. Each may cancel the pull, but for `done`, after which it is freed. */
typedef struct {
    void (*progress)(const JxPullProgress *progress, void *data);
    /* A sentence with no prefix and no newline, such as why it tries again. */
    void (*notice)(const char *text, void *data);
    /* `error` is NULL on success. JX_ERROR_INVALID, _DENIED and _NOT_FOUND are final. */
    void (*done)(const GError *error, void *data);
} JxPullEvents;

/* Pulls of one image on one engine share a request. No callback comes from inside these calls. */
JxPull *jx_pull_start(JxEngine *engine, const JxPullRequest *request, const JxPullEvents *events,
                      void *data);
/* Frees the handle; no callback follows. Accepts NULL. */
void jx_pull_cancel(JxPull *pull);
