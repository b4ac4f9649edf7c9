/* Finds a secret's value in the other keys of a batch, where `ps` or the engine would show it.
 *
 * The search is by value, so it follows a secret through variables, matrices and functions. The
 * secrets of all jobs count, since any job can paste what another declares. */
#pragma once

#include "batch/builder.h"
#include "batch/shell.h"

/* Once, after the base and before any job's spec is built. Errors are left for that building. */
void jx_batch_read_secrets(JxBatch *batch, const GPtrArray *jobs);

/* Refuses a secret in a key that cannot hide it. Call it before any option is set, whose own error
 * could quote the value. */
bool jx_batch_check_secrets_stay_hidden(JxSpecBuilder *builder, const JxYaml *keys);
/* The texts that must be kept out of the command line: the secrets that `run` pastes, and those of
 * the job's own that stand in the script. `run` is NULL for a line of stdin. */
GPtrArray *jx_batch_secrets_in_script(JxSpecBuilder *builder, const JxBatchShell *shell,
                                      const JxYaml *run, const char *script);
/* Makes a secret of each variable of the finished spec that holds one. */
void jx_batch_hide_secret_variables(JxSpecBuilder *builder);
/* Names a leg anew if its name was cut short, since masking would miss the start of a secret. */
void jx_batch_mask_leg_name(const JxBatch *batch, JxNode *leg);
