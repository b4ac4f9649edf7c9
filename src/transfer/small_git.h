/* The .git that travels with a working tree: its commit, and none of the user's settings, hooks or
 * logins. It is kept in the user's cache, where each new commit adds a pack of the new objects
 * alone, so that the older packs need not travel again. This blocks. */
#pragma once

#include "base/error.h"

/* Brings the .git for the working tree `source` up to date, and gives its path. It does not change
 * until *lock is closed. `key` names the working tree. With `history` it has every branch and tag.
 */
char *jx_small_git(const char *source, const char *key, bool history, int *lock, GError **error);
