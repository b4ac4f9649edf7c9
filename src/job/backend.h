/* Where jobs run: a Docker engine, or a cluster. job.c adds what is the same everywhere (time-outs,
 * the grace period, retries, masking), so a back end only runs one attempt at a time. */
#pragma once

#include "session/session.h"
#include "spec/spec.h"

typedef enum {
    JX_PHASE_PREPARING,
    JX_PHASE_WAITING, /* for cards, or for a node */
    JX_PHASE_PULLING,
    JX_PHASE_RUNNING, /* time-outs count from here */
} JxPhase;

struct JxPullProgress;

/* What a job tells whoever watches it. Any member may be NULL. */
typedef struct {
    void (*output)(JxStream stream, const char *bytes, size_t length, void *data);
    /* A sentence of jobexec's own, with no prefix and no newline. */
    void (*notice)(const char *text, void *data);
    void (*phase)(JxPhase phase, void *data);
    /* The cards that it was given, such as "habana:3"; before JX_PHASE_RUNNING. */
    void (*devices)(const char *const *names, void *data);
    /* The pull of its image has moved on (docker/pull.h). */
    void (*pull)(const struct JxPullProgress *progress, void *data);
    /* The id of the image that the attempt uses; before JX_PHASE_RUNNING. */
    void (*image)(const char *id, void *data);
} JxObserver;

/* A copy with no NULL member. Accepts NULL. */
JxObserver jx_observer_complete(const JxObserver *observer);

typedef struct {
    int exit_code;      /* as `jobexec run` would return it */
    const char *reason; /* what the code alone does not say (out of memory, a fault), or NULL */
    bool final;         /* another attempt cannot help: bad input, a denial */
    bool before_stop;   /* the job was over, and only its clean-up left, when `stop` came */
} JxAttemptEnd;

typedef void (*JxAttemptEnded)(const JxAttemptEnd *end, void *data);

typedef struct JxBackend JxBackend;

/* No callback is made from inside one of these calls. */
struct JxBackend {
    /* `spec` and `observer` (with no NULL member) outlive the attempt. `ended` comes once, after
     * all output, and the attempt is freed when it returns. */
    void *(*start)(JxBackend *backend, const JxSpec *spec, const JxObserver *observer,
                   JxAttemptEnded ended, void *data);
    /* Asks the job to end with this signal; 0 is the job's own stop signal, and SIGKILL is the end
     * of the grace period. An attempt that is not running yet is abandoned. `ended` follows. */
    void (*stop)(void *attempt, int signal);
    /* An attempt that is not running yet does not start until it is unpaused. */
    void (*pause)(void *attempt, bool paused);
    /* These four may be NULL. */
    void (*signal)(void *attempt, int signal); /* passes it on, and expects nothing */
    void (*resize)(void *attempt, JxWindow window);
    /* Up to when (jx_now()) all of its output has arrived, if that can lag. */
    gint64 (*heard_until)(void *attempt);
    /* A job with this spec will come: get its image now. */
    void (*prefetch)(JxBackend *backend, const JxSpec *spec);
    /* The id that the spec's image has now, or NULL; nothing is pulled. The member may be NULL. */
    void (*identify_image)(JxBackend *backend, const JxSpec *spec,
                           void (*known)(const char *id, void *data), void *data);
    /* Finishes the clean-up that must not be left behind, frees the back end, then calls back.
     * All of its jobs have ended. */
    void (*close)(JxBackend *backend, void (*closed)(void *data), void *data);
};
