/* `uses`, and the local files that it leads to. Private to this folder. */
#pragma once

#include "workflow/model/schema.h"

/* Around the check of each workflow. `files` may be NULL. */
void jx_local_files_enter(JxLocalFiles *files, const char *path);
void jx_local_files_leave(JxLocalFiles *files);

/* workflow.c */
JxYamlFile *jx_workflow_read_file(const char *path, JxProblems *problems);

void jx_check_job_uses(JxChecker *checker, const JxYaml *job);
void jx_check_step_uses(JxChecker *checker, const JxYaml *step);
