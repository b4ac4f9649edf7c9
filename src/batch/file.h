/* A batch file's shape: its keys, its needs, its matrices, and what its expressions refer to. */
#pragma once

#include "batch/model.h"

/* Checks the file's shape, and adds its jobs to the graph. */
void jx_batch_read_file(JxBatch *batch, const JxYaml *root, JxProblems *problems);
