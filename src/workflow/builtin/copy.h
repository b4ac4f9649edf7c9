/* Copies of files and folders. They block: run them in a child (child.h). */
#pragma once

#include "base/error.h"

/* Copies all that the folder `from` holds, but for its own .git, into the folder `to`, which is
 * made if need be. Modes and links are kept, and no link is followed. */
bool jx_copy_tree(const char *from, const char *to, GError **error);
