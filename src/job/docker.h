/* The Docker back end, and what its jobs share: the engine, pulls, and containers for reuse. */
#pragma once

#include "docker/engine.h"
#include "job/backend.h"

/* Sends nothing yet. Its first job also sweeps up after dead owners (job/sweep.h). */
JxBackend *jx_docker_backend_new(GError **error);
JxEngine *jx_docker_backend_engine(JxBackend *backend);
/* Closing no longer waits for the engine to remove a container that nobody could notice. */
void jx_docker_backend_hurry(JxBackend *backend);
