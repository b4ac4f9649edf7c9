/* What the expressions of a job see, and which of them can be evaluated before the run. */
#pragma once

#include "expr/template.h"
#include "workflow/run/state.h"

void jx_contexts_clear(JxExprScope *scope);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxExprScope, jx_contexts_clear)

/* That of the run's own workflow. */
const JxFrame *jx_workflow_run_frame(const JxWorkflowRun *run);
/* github, vars, inputs and secrets. `frame` may be NULL, which leaves out the last two. */
JxExprScope jx_frame_scope(const JxWorkflowRun *run, const JxFrame *frame);
/* Those, with needs, matrix and strategy. */
JxExprScope jx_planned_job_scope(const JxPlannedJob *job);

/* Whether a value of this job reads nothing that is still to come. Always true during the run. */
bool jx_planned_job_knows(const JxPlannedJob *job, const JxYaml *value);
bool jx_planned_job_knows_condition(const JxPlannedJob *job);
bool jx_planned_job_test_condition(const JxPlannedJob *job, JxAncestry ancestry, bool *holds,
                                   GError **error);

/* It has a matrix, and is not one of its legs. */
bool jx_planned_job_is_matrix(const JxPlannedJob *job);
/* Each use of a context in the job's text, with the bare conditions of its steps. */
void jx_planned_job_visit_uses(const JxPlannedJob *job, const JxTemplateCheck *visitor);
