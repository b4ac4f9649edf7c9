/* After a sandbox has failed to open: finds out whether the engine is away, and waits for it. */
#pragma once

#include "sandbox/sandbox.h"
#include "target/docker/engine_state.h"

typedef struct JxOutageWait JxOutageWait;

/* `is_back` is false if the engine was never away, or has not returned in time. */
typedef void (*JxOutageOver)(bool is_back, void *data);

JxOutageWait *jx_outage_wait_new(JxDocker *docker, JxSandbox *sandbox, JxOutageOver over,
                                 void *data);
/* May be called again after `over`. */
void jx_outage_wait_start(JxOutageWait *wait);
/* No callback follows. Also allowed in `over`. */
void jx_outage_wait_cancel(JxOutageWait *wait);
void jx_outage_wait_free(JxOutageWait *wait);
