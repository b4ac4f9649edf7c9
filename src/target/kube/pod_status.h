/* What a pod's status means for its job. */
#pragma once

#include "base/json.h"

typedef enum {
    JX_POD_UNPLACED, /* it waits for a node */
    JX_POD_STARTING, /* its node pulls its image and mounts its volumes */
    JX_POD_RUNNING,
    JX_POD_ENDED, /* also a pod that can never start */
} JxPodStage;

typedef enum {
    JX_FIT_UNKNOWN,
    JX_FIT_WHEN_FREE, /* some node could take it, once other pods end */
    JX_FIT_NOWHERE,   /* no present node could take it, even if idle */
} JxPodFit;

typedef struct {
    JxPodStage stage;
    char *reason;     /* why it waits, or what its exit code does not say; or NULL */
    JxPodFit fit;     /* UNPLACED */
    bool pull_failed; /* STARTING: its last pull failed, but the next may succeed */
    /* ENDED: */
    int exit_code;
    bool ran;   /* the container started, so there is a log */
    bool final; /* another attempt cannot help */
} JxPodStatus;

/* With `gone`, the pod has been deleted and this is its last state. */
JxPodStatus jx_pod_status(const json_t *pod, bool gone);
void jx_pod_status_clear(JxPodStatus *status);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxPodStatus, jx_pod_status_clear)
