/* The request that creates a sandbox's container. The sandbox has its image by then. */
#pragma once

#include "sandbox/sandbox.h"
#include "target/docker/engine_state.h"
#include "target/docker/workspace_copy.h"

bool jx_container_needs_supervisor(const JxSandbox *sandbox);

/* Adds to the spec's request what is known only now: the engine's paths, the cards and the labels.
 * `copy` and `lease` may be NULL. target/docker/supervised.h adds the supervisor. */
bool jx_container_request_complete(JxDocker *docker, JxSandbox *sandbox,
                                   const JxWorkspaceCopy *copy, const JxLease *lease,
                                   json_t *request, GError **error);
