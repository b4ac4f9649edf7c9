/* What a pod's status means for its job. */
#pragma once

#include "base/json.h"

typedef enum {
    JX_POD_UNPLACED, /* it waits for a node */
    JX_POD_STARTING, /* it has one, which pulls its image and mounts its volumes */
    JX_POD_RUNNING,
    JX_POD_ENDED, /* or it can never start */
} JxPodStage;

typedef enum {
    JX_FIT_UNKNOWN,
    JX_FIT_WHEN_FREE, /* some node could take it, but for other pods */
    JX_FIT_NOWHERE,   /* no node of today's could take it, even if idle */
} JxPodFit;

typedef struct {
    JxPodStage stage;
    char *reason;     /* why it waits, or what its exit code does not say; or NULL */
    JxPodFit fit;     /* UNPLACED */
    bool pull_failed; /* STARTING: its last pull failed, in a way that may pass */
    /* ENDED: */
    int exit_code;
    bool ran;   /* so it has a log */
    bool final; /* another attempt cannot help */
} JxPodStatus;

/* With `gone`, the pod has been deleted and this is its last state. */
JxPodStatus jx_pod_status(const json_t *pod, bool gone);
void jx_pod_status_clear(JxPodStatus *status);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxPodStatus, jx_pod_status_clear)
