/* The `concurrency` keys between a job and its start: the run's, those of the calls above it, and
 * its own. */
#pragma once

#include "workflow/run/state.h"

/* Before the run: whether its own `concurrency` can be evaluated. */
bool jx_gates_check_run(const JxRun *run, GError **error);
/* Joins the groups in that order, as far as they let it. *blocking is the member that waits or
 * was dropped, or NULL when the job may start. `changed` gets the JxJobState that owns a member. */
bool jx_gates_pass(JxJobState *job, JxCallback changed, const JxMember **blocking, GError **error);
/* Leaves the groups of this node alone. */
void jx_gates_leave(JxJobState *job);
