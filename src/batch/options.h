/* What the command line says about a batch. */
#pragma once

#include "sandbox/sandbox.h"

typedef struct {
    JxTargets *targets;
    const GArray *job_options; /* of JxGivenFlag: the command line's defaults for every job */
    bool reuse, fail_fast, resume, dry_run;
    bool limited; /* -j was given, so no default limit applies */
} JxBatchOptions;
