/* A job's command on each of its pods, as one process. With several pods each line of output starts
 * with its pod's rank, and the first failure stops the others. */
#pragma once

#include "sandbox/sandbox.h"
#include "target/kube/connection.h"

typedef struct {
    JxConnection **connections; /* by rank; they outlive the process */
    unsigned count;
    const char *const *variables; /* more of JxSpawn.env */
} JxRanksPlan;

/* Only the first gets the input. */
JxSandboxProcess jx_ranks_spawn(const JxRanksPlan *plan, const JxSpawn *spawn,
                                const JxProcessEvents *events, void *data);
