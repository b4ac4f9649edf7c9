/* A job in words: for people (--dry-run), and for telling whether it has changed (--resume). */
#pragma once

#include "plan/front_end.h"

/* Members of JxFrontEnd. */
char *jx_describe_job(const JxNode *node, void *run);
char *jx_define_job(const JxNode *node, void *run);
bool jx_keeps_job(const JxNode *node, const JxOutcome *earlier, JxResume *resume, char **why,
                  void *run);
