/* Finds a secret's value in the other keys of a batch, where `ps` or the engine would show it.
 *
 * The search is by value, so it follows a secret through variables, matrices and functions. The
 * secrets of all jobs count, since any job can paste what another declares. */
#pragma once

#include "batch/model.h"

/* `entry` is NAME=VALUE. All are noted before the first spec is built. */
void jx_batch_note_secret(JxBatch *batch, const char *entry);
bool jx_batch_holds_secret(const JxBatch *batch, const char *text);
/* The place of the first expression in `node` that gives a secret; its line is 0 if there is none.
 * What all such expressions give is added to `texts`, unless that is NULL. */
JxPosition jx_batch_find_pasted_secrets(const JxBatch *batch, const JxYaml *node,
                                        const JxExprScope *scope, GPtrArray *texts);
/* Makes a secret of each variable of a finished spec that holds one. False if a name holds one. */
bool jx_batch_hide_variables(const JxBatch *batch, JxSpec *spec);
/* Names a leg anew if its name was cut short, since masking would miss the start of a secret. */
void jx_batch_mask_leg_name(const JxBatch *batch, JxNode *leg);
