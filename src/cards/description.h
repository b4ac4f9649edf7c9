/* What other users are told about a holder, besides its cards: its name, its command, and the CI
 * job that it belongs to. */
#pragma once

#include "cards/holder.h"
#include "cards/request.h"

/* For jx_holder_record(): an object with "title", and with "command" and "pipeline_title" where the
 * job has them. The job's secrets are masked. `request->pipeline` must be set. */
json_t *jx_job_description(const JxCardRequest *request);
/* An entry cannot be changed, so this names the CI job of a pipeline job whose leases have begun
 * already. That lasts until jx_lock_free(). NULL if the runtime folder cannot be written. */
JxLock *jx_announce_pipeline_title(const char *key, const char *title);
/* Gives the jobs among `holders` (of JxHolder) the titles that have been announced so. */
void jx_describe_pipelines(GPtrArray *holders);
/* Adds the command and the CI job of a process with no lease, as far as /proc shows them to us. */
void jx_describe_process(JxHolder *process);
