/* A job's outputs: the NAME=VALUE lines that it writes to the file $JOBEXEC_OUTPUT, and that its
 * dependants read as needs.ID.outputs.NAME. */
#pragma once

#include "batch/model.h"

/* Fails if the job's outputs are wanted, and it cannot have the file. */
bool jx_batch_check_outputs(const JxNode *node, const JxSpec *spec, GError **error);
/* For checking and showing a job before its needs have run: a `needs` context in which each unknown
 * output has the text of its own expression. */
json_t *jx_batch_needs_with_placeholders(const JxNode *node);

/* Sets the file's outputs in the object `outputs`, masked. Sets *held_secret if that changed any.
 */
bool jx_batch_read_outputs(GBytes *file, JxMasker *masker, json_t *outputs, bool *held_secret,
                           GError **error);
/* JxRules.finish_group: of the legs that give an output, the last in the file counts. */
bool jx_batch_merge_outputs(JxNode *matrix, void *batch, GError **error);
