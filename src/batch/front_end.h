/* A batch as the runner's front end: each job is one JxJob. */
#pragma once

#include "batch/model.h"

/* Its data is the JxBatch. */
extern const JxFrontEnd jx_batch_front_end;
