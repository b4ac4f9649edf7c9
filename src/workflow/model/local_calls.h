/* Checks a workflow together with the workflows and actions that it uses from its own repository.
 */
#pragma once

#include "workflow/model/workflow_yaml.h"

#define JX_WORKFLOW_MAX_LEVELS 10 /* of workflows that call each other, with the first */

/* The files that a repository's workflows use, so that each is read once. `repository` is the
 * folder that "./" in `uses` stands for. */
typedef struct JxLocalFiles JxLocalFiles;
JxLocalFiles *jx_local_files_new(const char *repository);
void jx_local_files_free(JxLocalFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxLocalFiles, jx_local_files_free)

/* Checks a workflow, and takes over its file so that a later caller need not read it again. */
void jx_local_files_check(JxLocalFiles *files, JxYamlFile *file, JxProblems *problems);
/* NULL if it added an error to `problems`. */
JxWorkflow *jx_workflow_load(const char *path, const char *repository, JxProblems *problems);
/* Whether a job's `with` and `secrets` fit the workflow that it calls. */
bool jx_workflow_check_call(const JxYaml *job, const JxWorkflow *called, JxProblems *problems);
