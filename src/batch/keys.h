/* From a job's keys to its spec. Weakest first: `defaults`, the command line, the job itself. */
#pragma once

#include "batch/model.h"

/* Sets batch->base from the defaults that have no expression, and the command line. */
void jx_batch_build_base(JxBatch *batch, JxProblems *problems);
/* For a batch whose jobs all run on the host: refuses the defaults that only a container can use.
 */
void jx_batch_refuse_container_defaults(const JxBatch *batch, JxProblems *problems);
/* The job's finished spec, or NULL after adding problems. Sets the node's continue_on_error and
 * its matrix's max_parallel, and adds what the job has beyond the base to `written`, unless that is
 * NULL. A spec that is built for `written` has its pasted secrets where the user put them, and must
 * not be run. */
JxSpec *jx_batch_build_spec(JxBatch *batch, JxNode *node, json_t *written, JxProblems *problems);
/* The same for a job that was checked when the batch was loaded. Only a change since then, such as
 * a file that is gone, makes it fail and set *why. */
JxSpec *jx_batch_rebuild_spec(JxBatch *batch, const JxNode *node, json_t *written, char **why);
