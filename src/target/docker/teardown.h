/* Ends a container and removes it, whoever asks: its job, a keeper or a purge. */
#pragma once

#include "docker/engine.h"

/* Details of a JX_RESOURCE_PROCESSES, which say how to end it. A JX_RESOURCE_CONTAINER may have
 * the first too. */
#define JX_DETAIL_EXITING "exiting" /* its supervisor has killed every process, and is exiting */
#define JX_DETAIL_KILL "kill"       /* it has had its grace period, or cannot use one */

typedef enum {
    JX_END_NOT, /* it has ended; Podman's forced removal would not kill one that has not */
    JX_END_BY_ITSELF,
    JX_END_WITH_GRACE,
    /* The same, but a container that is supervised, or is being stopped already, is left to its
     * end if that takes more than a second. */
    JX_END_IN_PASSING,
    JX_END_AT_ONCE,
} JxEnding;

/* A container that is gone is fine. One that was never started is removed in any case. */
void jx_teardown(JxEngine *engine, const char *id, JxEnding ending, bool remove, JxDone done,
                 void *data);
/* Calls back when the container has stopped for good. It does nothing to it. */
void jx_await_container(JxEngine *engine, const char *id, JxDone done, void *data);
