/* The targets that jobexec has. */
#pragma once

#include "sandbox/targets.h"

/* The keeper of a process that is the jobexec program. */
#define JX_OWN_PROGRAM "/proc/self/exe"

/* Reads no settings and sends nothing yet. */
JxTargets *jx_all_targets(const JxTargetSettings *settings);
