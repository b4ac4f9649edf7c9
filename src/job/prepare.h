/* All that a job needs before its container is created: its image and its cards, which it gets
 * side by side, and the request that names them. */
#pragma once

#include "job/guardian.h"
#include "job/shared.h"
#include "session/protocol.h"

typedef struct {
    JxDocker *docker;
    const JxSpec *spec;
    json_t *request, *image;
    json_t *own_mounts; /* see job/paths.h */
    char *landmark;     /* see job/workspace.h */
    JxLease *lease;     /* or NULL */
    bool has_lease;
    bool gives_back;
    JxOwnership ownership;
    JxGuardian *guardian; /* see job/custody.h */
} JxPrepared;

typedef struct JxPreparation JxPreparation;

/* Hands over `prepared`, or gives the error. The preparation is freed afterwards. */
typedef void (*JxPreparationDone)(JxPrepared *prepared, const GError *error, void *data);

/* `spec` outlives the result. The observer's members may cancel the preparation. */
JxPreparation *jx_prepare(JxDocker *docker, const JxSpec *spec, const JxObserver *observer,
                          void *observer_data, JxPreparationDone done, void *data);
/* The same in silence, with the image that the engine has. */
JxPreparation *jx_prepare_without_pull(JxDocker *docker, const JxSpec *spec, JxPreparationDone done,
                                       void *data);
/* While it is held, `done` does not come with a result. */
void jx_preparation_hold(JxPreparation *preparation, bool held);
/* Both accept NULL. */
void jx_preparation_cancel(JxPreparation *preparation);
/* Dismisses the guardian and releases the cards. */
void jx_prepared_free(JxPrepared *prepared);

/* Labels the request as ours. `kind` is one of job/sweep.h; one that is not `kept` goes with us. */
void jx_prepared_label(JxPrepared *prepared, const char *kind, bool kept);
/* The landmark's path in the container, or NULL. */
char *jx_prepared_probe(const JxPrepared *prepared);
