/* The workflow files of a run: the one that was named, and those that it calls. Each is read and
 * checked once, and kept for the run with its origin. The check of a file also reads the local ones
 * that it calls (model/local_calls.h), but drops them and their warnings. */
#pragma once

#include "workflow/builtin/run_folders.h"
#include "workflow/model/local_calls.h"

typedef struct {
    JxWorkflow *workflow;
    char *root; /* the top of its repository, where its own `uses: ./...` start */
    /* The `uses` that fetched that repository, and the commit that it gave; NULL for the user's
     * project. */
    JxUses *origin;
    char *commit;
    char *path;              /* of a called file, below `root` */
    GHashTable *unsupported; /* the workflow's list, as a set */
} JxWorkflowFile;

typedef struct JxWorkflowFiles JxWorkflowFiles;

/* `problems` outlives it. */
JxWorkflowFiles *jx_workflow_files_new(JxProblems *problems);
void jx_workflow_files_free(JxWorkflowFiles *files);

/* NULL when it has added a problem, now or before. */
JxWorkflowFile *jx_workflow_files_load(JxWorkflowFiles *files, const char *path, const char *root);
/* The same for what a job's `uses` names. A remote file is fetched, which blocks: call this
 * before the run. */
const JxWorkflowFile *jx_workflow_files_resolve(JxWorkflowFiles *files, JxRunFolders *folders,
                                                const JxWorkflowFile *caller, const JxYaml *job);
/* What jx_workflow_files_resolve() gave for this job, or NULL. */
const JxWorkflowFile *jx_workflow_files_called(const JxWorkflowFiles *files, const JxYaml *job);

/* The members of the `job` context that say where a job's workflow comes from. */
json_t *jx_workflow_file_context(const JxWorkflowFile *file, const json_t *github);
