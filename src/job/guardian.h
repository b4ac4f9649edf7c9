/* A copy of this process that waits, outside our process group, for us to die, and then cleans up.
 * It serves what has no supervisor inside: plain containers, services, leases. */
#pragma once

#include "docker/engine.h"

typedef struct JxGuardian JxGuardian;

/* Runs in the copy, on a new loop and engine connection. `data` is as it was at the start. It may
 * block with jx_loop_run_until(). */
typedef void (*JxGuardianTask)(JxEngine *engine, void *data);

/* The copy keeps open only the descriptors in `keep` (of int, or NULL), and so holds their locks
 * until its task is done. */
JxGuardian *jx_guardian_start(JxGuardianTask task, void *data, const GArray *keep, GError **error);
/* We have cleaned up ourselves: the copy ends. Frees the handle; accepts NULL. */
void jx_guardian_dismiss(JxGuardian *guardian);
/* Has the copy run its task now, as if we had died. Frees the handle. */
void jx_guardian_hand_over(JxGuardian *guardian);
