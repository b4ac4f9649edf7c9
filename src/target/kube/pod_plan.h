/* What a sandbox's pods are to be. */
#pragma once

#include "base/path_map.h"
#include "spec/spec.h"

/* Where the supervisor keeps the folders that travel. The container has each at its own place too.
 */
#define JX_POD_STORE "/.jobexec/store"

typedef enum {
    JX_POD_PLAIN, /* it has no supervisor, and runs the spec's command by itself */
    /* The rest are explained in session/resumable.h. */
    JX_POD_ATTENDED,
    JX_POD_DETACHED,
    JX_POD_COLLECTED,
} JxPodLife;

/* It owns nothing. */
typedef struct {
    const JxSpec *spec;
    JxPodLife life;
    const json_t *image; /* as its registry describes it, or NULL */
    gint64 silence_ms;
    const JxPathMap *folders;  /* see JxSandboxRequest */
    const GPtrArray *services; /* the same */
} JxPodPlan;
