/* What other users are told about a holder, besides its cards: its name, its command, and the CI
 * job that it belongs to. */
#pragma once

#include "cards/holder.h"
#include "cards/request.h"

/* For jx_holder_record(): an object with "title", and with "command" and "pipeline_title" where the
 * job has them. The job's secrets are masked. `request->pipeline` must be set. */
json_t *jx_job_description(const JxCardRequest *request);
/* Adds the command and the CI job of a process with no lease, as far as /proc shows them to us. */
void jx_describe_process(JxHolder *process);
