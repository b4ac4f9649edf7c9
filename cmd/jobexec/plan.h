/* What `batch` and `workflow` share: their common flags, signals and the exit code. */
#pragma once

#include "args/args.h"
#include "plan/runner.h"
#include "sandbox/targets.h"

#include <sys/resource.h>

/* The first rows of both commands' flag tables. */
/* clang-format off */
#define JX_PLAN_FLAGS                                                                              \
    {"jobs", 'j', "N", "Run at most N jobs at once"},                                              \
    {"out", 0, "DIR", "Write logs, results.csv and the JSON, JUnit and HTML reports there"},                 \
    {"job", 0, "ID", "Run only this job and what it needs; may be repeated"},                      \
    {"resume", 0, NULL, "Keep what has succeeded in the --out folder, and run the rest"},          \
    {"dry-run", 0, NULL, "Print the plan and run nothing"}
/* clang-format on */

/* Each running job takes several descriptors, and the usual soft limit is 1024. Raises that limit,
 * and gives what it was. */
rlim_t jx_allow_many_descriptors(void);

/* Fills in the settings for those flags, runs the graph to its end, and gives the exit code. */
int jx_run_plan(const char *command, const JxArguments *arguments, JxTargets *targets,
                JxRunSettings settings, GError **error);
