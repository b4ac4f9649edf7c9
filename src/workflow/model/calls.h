/* `uses`, and the local files that it leads to. Private to this folder. */
#pragma once

#include "workflow/model/schema.h"
#include "workflow/model/workflow.h"

/* The files that one load has reached, so that each is read once. */
JxWorkflowChain *jx_workflow_chain_new(const char *repository, const char *first_path);
void jx_workflow_chain_free(JxWorkflowChain *chain);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxWorkflowChain, jx_workflow_chain_free)

/* These two are in workflow.c. */
JxYamlFile *jx_workflow_read_file(const char *path, JxProblems *problems);
/* As jx_workflow_new(). `chain` may be NULL. */
JxWorkflow *jx_workflow_new_in_chain(JxYamlFile *file, JxWorkflowChain *chain,
                                     JxProblems *problems);

void jx_check_job_uses(JxChecker *checker, const JxYaml *job);
void jx_check_step_uses(JxChecker *checker, const JxYaml *step);
