/* A container that stays up while its supervisor runs one process after another: a workflow's job
 * container, or a batch's reused one. It pulls, leases cards and gives the workspace back as any
 * job does; the spec's command and the image's entrypoint are not run. */
#pragma once

#include "job/backend.h"

typedef struct JxLive JxLive;

/* With a session (which stays the JxLive's), or with the error. Close the JxLive in both cases. */
typedef void (*JxLiveReady)(JxSession *session, const GError *error, void *data);

/* `backend` is a Docker one. `spec` is finished, and outlives the JxLive. */
JxLive *jx_live_open(JxBackend *backend, const JxSpec *spec, const JxObserver *observer,
                     JxLiveReady ready, void *data);
const char *jx_live_id(const JxLive *live);
/* At any time, also before `ready`. Calls back when every process is dead, the workspace is given
 * back and nothing is left that the next job could notice. It is freed then. */
void jx_live_close(JxLive *live, void (*closed)(void *data), void *data);
