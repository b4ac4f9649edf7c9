/* A job in words, for --dry-run. */
#pragma once

#include "workflow/run/workflow_plan.h"

/* For JxFrontEnd.describe. */
char *jx_describe_job(const JxNode *node, void *unused);
