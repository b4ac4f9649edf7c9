/* A job's `services`: a sandbox for each, on a network of the job's own. */
#pragma once

#include "workflow/steps/ports.h"
#include "workflow/steps/running_job.h"

typedef struct JxServices JxServices;

/* Starts nothing. A service with no image is left out; if any remains, job->network is set. */
JxServices *jx_services_new(JxRunningJob *job, json_t *definitions, GError **error);
/* jx_ports_reserve() for each of them. */
unsigned jx_services_reserve(JxServices *services, JxPorts *ports, bool movable);
/* Calls back when all are healthy and the `job` context names them, or at the first fault. */
void jx_services_start(JxServices *services, JxDone ready, void *data);
/* Keeps the job's container from waiting for ever for cards that its own services hold. */
void jx_services_bound_wait(const JxServices *services, JxSpec *container);
/* At any time; `ready` does not come afterwards. Calls back, and frees the object, when all are
 * closed. With `show_logs` the end of each one's output goes to the log first. */
void jx_services_close(JxServices *services, bool show_logs, JxCallback closed, void *data);

/* For a job in a pod, in place of starting them: gives JxSandboxRequest.services, and sets the
 * `job` context. The list lasts as long as the services. */
const GPtrArray *jx_services_for_pod(JxServices *services);
