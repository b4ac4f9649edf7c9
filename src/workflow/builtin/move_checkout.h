/* Puts a finished checkout into the job's workspace. A volume holds the user's own data, so nothing
 * in one is ever removed or replaced. */
#pragma once

#include "workflow/builtin/file_reader.h"

/* Moves what the folder `checkout` holds to the real path `target`. All that was there goes
 * first. Without `clean`, an earlier checkout of the same repository keeps its untracked files.
 * `commit` is the checkout's, or "". Blocks. */
bool jx_move_checkout(JxFileReader *reader, const char *checkout, const char *commit,
                      const char *target, bool clean, GError **error);
