/* A container with no supervisor. Its command's output, signals and status go through the engine.
 */
#pragma once

#include "docker/engine.h"
#include "sandbox/sandbox.h"

typedef struct JxPlain JxPlain;

/* For a sandbox whose container is created. `ready` says whether its command can be run. */
JxPlain *jx_plain_new(JxEngine *engine, JxSandbox *sandbox, JxDone ready, void *data);
/* As JxSandboxOps.run. It keeps the sandbox's JX_RESOURCE_PROCESSES up to date. */
JxSandboxProcess jx_plain_run(JxPlain *plain, const JxSpawn *spawn, const JxProcessEvents *events,
                              void *data);
/* Both are as those of target/docker/container.h. */
void jx_plain_hang_up(JxPlain *plain);
void jx_plain_free(JxPlain *plain);
