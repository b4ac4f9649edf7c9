/* The `concurrency` keys between a job and its start: the run's, those of the calls above it, and
 * its own. */
#pragma once

#include "workflow/run/workflow_plan.h"

/* Before the run: whether its own `concurrency` can be evaluated. */
bool jx_concurrency_keys_check_run(const JxWorkflowPlan *plan, GError **error);
/* Joins the groups in that order, as far as they let it. *blocking is the member that waits or
 * was dropped, or NULL when the job may start. A member's owner is its JxPlannedJob.
 */
bool jx_concurrency_keys_join(JxPlannedJob *job, const JxMember **blocking, GError **error);
/* Leaves the groups of this node alone. */
void jx_concurrency_keys_leave(JxPlannedJob *job);
