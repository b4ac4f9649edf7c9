/* Asks the engine which running containers have cards. It finds what no roster shows: a container
 * whose client and guardian were both killed, a kept one that was started again, and one that
 * `docker run` started. */
#pragma once

#include "cards/holder.h"
#include "docker/engine.h"

typedef struct JxContainerScan JxContainerScan;

/* `holders` (NULL with an error) has every vendor's, and is the callback's to take from. */
typedef void (*JxContainersScanned)(GPtrArray *holders, const GError *error, void *data);

/* It remembers what it has learnt about each container, so a second run is one request. */
JxContainerScan *jx_container_scan_new(JxEngine *engine);
/* Cancels a run. Accepts NULL. */
void jx_container_scan_free(JxContainerScan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxContainerScan, jx_container_scan_free)
/* One run at a time. `timeout_ms` is 0 for none. */
void jx_container_scan_run(JxContainerScan *scan, gint64 timeout_ms, JxContainersScanned done,
                           void *data);
