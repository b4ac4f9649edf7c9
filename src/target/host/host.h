/* This machine as a target: a sandbox is a supervisor that runs as our child. */
#pragma once

#include "sandbox/sandbox.h"

JxTarget jx_host_target(JxTargets *targets);
