/* A Job's deadline ends a job whose client is lost, if no supervisor does. While jobexec lives, the
 * deadline must not pass, so it is moved on for as long as the job waits, or runs with no time-out.
 */
#pragma once

#include "kube/kube_api.h"
#include "sandbox/observer.h"
#include "spec/spec.h"

typedef struct JxDeadline JxDeadline;

/* `job` is the Job as the cluster has it; `resumed` if an earlier process made it. */
JxDeadline *jx_deadline_new(const JxNamespace *namespace, const JxSpec *spec, const json_t *job,
                            bool resumed, const JxObserver *observer, void *data);
/* Accepts NULL. */
void jx_deadline_free(JxDeadline *deadline);
/* The job's time-out counts from now. */
void jx_deadline_job_runs(JxDeadline *deadline);
