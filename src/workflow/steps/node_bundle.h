/* This machine's node, with its loader and libraries, in a folder that job containers mount at
 * JX_NODE_MOUNT. It then runs in any image of the same architecture: musl, or an empty one. */
#pragma once

#include "base/error.h"

/* Sets *folder to a lasting folder for this very node, which may still be empty; or to NULL when
 * the machine has no node. */
bool jx_node_bundle_folder(char **folder, GError **error);
bool jx_node_bundle_is_filled(const char *folder);
/* Several runs may fill one folder at the same time. Blocks. */
bool jx_node_bundle_fill(const char *folder, GError **error);
/* The command that runs a script with it, in the container. */
char **jx_node_bundle_command(const char *folder, const char *script);
