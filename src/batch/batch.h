/* A batch: jobs from a file, or from lines of shell commands, checked as a whole and then run on
 * the plan's runner. */
#pragma once

#include "batch/model.h"
#include "yaml/problems.h"

extern const JxYamlRules jx_batch_yaml_rules;

/* For `jobexec check`: adds what is wrong with the file on any machine. It reads no other file. */
void jx_batch_check(const JxYamlFile *file, JxProblems *problems);

/* These give NULL after adding problems. `options` outlives the batch. */
JxBatch *jx_batch_load_file(const char *path, const JxBatchOptions *options, JxProblems *problems);
/* A job for each line that is neither blank nor a comment. `name` is for messages. */
JxBatch *jx_batch_load_lines(int fd, const char *name, const JxBatchOptions *options,
                             JxProblems *problems);
/* Keeps the jobs of --job (see jx_graph_select), and checks that they can run from here. */
bool jx_batch_make_ready(JxBatch *batch, const char *const *selected, JxProblems *problems);
/* What the runner needs; the common flags are left to fill in. */
JxRunSettings jx_batch_settings(JxBatch *batch);

void jx_batch_free(JxBatch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxBatch, jx_batch_free)
