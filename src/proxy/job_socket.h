/* A job on the host gets a proxy of its own in DOCKER_HOST, if this machine has an engine. So every
 * client that it runs stays within its cards, and what they make ends with it. */
#pragma once

#include "sandbox/targets.h"

/* Opens nothing until a job needs it. */
JxJobSockets jx_job_sockets(JxTargets *targets);
