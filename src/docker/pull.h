/* Pulls an image with the user's login, and tries again after a temporary fault. */
#pragma once

#include "base/pull_progress.h"
#include "docker/engine.h"

typedef struct JxPull JxPull;

typedef struct {
    const char *image;
    const char *platform;            /* or NULL */
    const char *username, *password; /* or NULL for the login that Docker would use */
    gint64 stall_ms; /* an attempt with no progress for so long is given up; 0 for never */
} JxPullRequest;

/* Any member may be NULL. `progress` and `notice` may cancel the pull. The pull is freed after
 * `done`. */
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
