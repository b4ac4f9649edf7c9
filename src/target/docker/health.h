/* Waits until a service is healthy. The engine checks a plain container. A supervised one has
 * secrets that the engine must not know, so its check runs through its session. */
#pragma once

#include "docker/engine.h"
#include "sandbox/sandbox.h"

typedef struct JxHealthWait JxHealthWait;

JxHealthWait *jx_health_wait_start(JxEngine *engine, JxSandbox *sandbox, JxServiceReady ready,
                                   void *data);
/* At any time: `ready` does not come afterwards. Accepts NULL. */
void jx_health_wait_cancel(JxHealthWait *wait);
/* Once the sandbox's session has ended. Accepts NULL. */
void jx_health_wait_free(JxHealthWait *wait);
