/* What a job's record says about a sandbox's container, from its creation to its end. */
#pragma once

#include "sandbox/sandbox.h"
#include "target/docker/engine_state.h"
#include "target/docker/supervised.h"

/* Whether the container outlasts its job. */
bool jx_container_is_kept(const JxSandbox *sandbox);

/* As soon as the sandbox has its container's id. */
void jx_container_record(const JxDocker *docker, JxSandbox *sandbox);

/* Each of these follows the disconnection from the container, whose supervisor ended as `end` says.
 * `end` is NULL if there was no supervisor. */

/* Undoes a container that never ran its job, apart from the resources of the `spared` kinds. */
void jx_container_discard(JxSandbox *sandbox, const JxSupervisedEnd *end, JxResourceKinds spared,
                          JxCallback done, void *data);
/* Drops from the record what needs no undoing, and then calls jx_sandbox_undo(). */
void jx_container_finish(JxSandbox *sandbox, const JxSupervisedEnd *end, bool has_lease);
