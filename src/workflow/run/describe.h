/* A job in words: for people (--dry-run), and for telling whether it has changed (--resume). */
#pragma once

#include "plan/graph.h"

/* Members of JxFrontEnd. */
char *jx_describe_job(const JxNode *node, void *run);
char *jx_define_job(const JxNode *node, void *run);
char *jx_explain_kept_job(gint64 started_ms, void *run);
