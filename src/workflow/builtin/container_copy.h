/* Copies between this machine and a container's own file system, through the engine's archive
 * endpoint and this machine's tar. They block. */
#pragma once

#include "base/error.h"

/* Puts `path` into `folder`, under its last name. A path that does not exist is a success. */
bool jx_container_copy_out(const char *container, const char *path, const char *folder,
                           GError **error);
/* Puts what stands at `path` below `root` at that path in the container, for its user. */
bool jx_container_copy_in(const char *container, const char *root, const char *path,
                          GError **error);
