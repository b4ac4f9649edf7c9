/* How a job and its sandbox tell what they are doing. */
#pragma once

#include "base/pull_progress.h"
#include "session/session.h"

typedef enum {
    JX_PHASE_PREPARING,
    JX_PHASE_WAITING, /* for cards, a port or a node */
    JX_PHASE_PULLING,
    JX_PHASE_RUNNING,     /* time-outs count from here */
    JX_PHASE_CLEANING_UP, /* it has ended and holds no cards, but its files are still given back */
} JxPhase;

/* What a job tells whoever watches it. Any member may be NULL. */
typedef struct {
    void (*output)(JxStream stream, const char *bytes, size_t length, void *data);
    /* A sentence of jobexec's own, with no prefix and no newline. */
    void (*notice)(const char *text, void *data);
    void (*phase)(JxPhase phase, void *data);
    /* The cards that it was given, such as "habana:3"; before JX_PHASE_RUNNING. */
    void (*devices)(const char *const *names, void *data);
    /* The pull of its image has moved on. */
    void (*pull)(const struct JxPullProgress *progress, void *data);
    /* The id of the image that the attempt uses; before JX_PHASE_RUNNING. */
    void (*image)(const char *id, void *data);
} JxObserver;

/* A copy with no NULL member. Accepts NULL. */
JxObserver jx_observer_complete(const JxObserver *observer);
