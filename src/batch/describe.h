/* A job in words: for telling whether it has changed (--resume), and for people (--dry-run). */
#pragma once

#include "batch/model.h"

/* These are JxFrontEnd's `definition`, `describe` and `document`. */
char *jx_batch_define_job(const JxNode *node, void *batch);
char *jx_batch_describe_job(const JxNode *node, void *batch);
char *jx_batch_manifests(const GPtrArray *nodes, void *batch);
