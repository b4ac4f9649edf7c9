/* Where the results of a command belong that have not been fetched yet, in the file
 * $XDG_STATE_HOME/jobexec/unfetched/ID. The far side is never asked for that. These block. */
#pragma once

#include "transfer/transfer.h"

/* Keeps the plan's id, workspace, further folders and `listed_at`. */
bool jx_unfetched_save(const JxTransferPlan *plan, GError **error);
/* Sets the last three, which the caller then owns. False if nothing is known of `id`. */
bool jx_unfetched_load(const char *id, char **workspace, GPtrArray *more, gint64 *listed_at);
void jx_unfetched_remove(const char *id);
