/* `jobs`: the keys of a job, its matrix, and the graph of `needs`. */
#pragma once

#include "workflow/model/schema.h"

#define JX_WORKFLOW_MAX_LEGS 256 /* of one matrix */

/* A workflow has the last three as well. */
extern const JxShape jx_shape_jobs, jx_shape_concurrency, jx_shape_permissions, jx_shape_defaults;
