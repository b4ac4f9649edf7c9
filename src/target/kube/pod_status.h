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

/* What is known of the job in a pod that has ended. A supervisor knows more than the node. */
typedef struct {
    bool is_there;         /* the supervisor has started, and the rest is its account */
    gint64 started, ended; /* milliseconds since 1970, or 0 */
    guint64 lines;         /* of output */
    bool has_outputs;      /* the job wrote to JOBEXEC_OUTPUT */
    const char *outputs;   /* that file, encrypted, in the pod's object; NULL unless it is whole */
} JxPodSummary;

typedef struct {
    JxPodStage stage;
    char *reason; /* why it waits, who is ending it, or what its exit code does not say; or NULL */
    JxPodFit fit; /* UNPLACED */
    bool pull_failed; /* STARTING: its last pull failed, but the next may succeed */
    /* ENDED: */
    int exit_code;
    bool ran;        /* the container started, so there is a log */
    bool final;      /* another attempt cannot help */
    bool is_own_end; /* its program failed to start or ended, and nobody had stopped it */
    JxPodSummary summary;
} JxPodStatus;

/* With `gone`, the pod has been deleted and this is its last state. */
JxPodStatus jx_pod_status(const json_t *pod, bool gone);
/* RUNNING once each workflow service in the pod is healthy, or if it has none. Accepts NULL. */
JxPodStatus jx_services_status(const json_t *pod);
/* Whether a container other than the job's runs. That keeps the pod on its cards. Accepts NULL. */
bool jx_pod_runs_others(const json_t *pod);
unsigned jx_pod_rank(const json_t *pod);
void jx_pod_status_clear(JxPodStatus *status);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxPodStatus, jx_pod_status_clear)
