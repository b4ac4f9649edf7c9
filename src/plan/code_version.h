/* Which code a job starts on: the commit of the run's folder, and the changes to its tracked files.
 * The user may edit those while a run is under way, so git is asked again for later jobs, in a
 * worker. That takes at most `free_ms` and a twentieth of the run's time; a job that would exceed
 * this gets the last answer. */
#pragma once

#include "base/loop.h"

typedef struct JxCodeVersion JxCodeVersion;

/* Changes in the folder `left_out` do not count. `known` comes from the loop, once for each
 * jx_code_version_ask() that gave true. */
JxCodeVersion *jx_code_version_new(const char *folder, const char *left_out, gint64 free_ms,
                                   JxCallback known);
/* Accepts NULL. */
void jx_code_version_free(JxCodeVersion *version);

/* False if the last answer has to do. */
bool jx_code_version_ask(JxCodeVersion *version, void *asker);
/* No `known` follows for this asker. False if none was to come. Accepts a NULL version. */
bool jx_code_version_withdraw(JxCodeVersion *version, void *asker);
/* The last answer, as jx_worktree_code_stamp() gives it; or NULL. */
const char *jx_code_version_stamp(const JxCodeVersion *version);
