/* What a job runs: its `run` and `shell`, its `command`, or its line of stdin. */
#pragma once

#include "batch/builder.h"

/* After the job's options. */
void jx_batch_set_command(JxSpecBuilder *builder);
