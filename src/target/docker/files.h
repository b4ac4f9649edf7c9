/* A running container's files, through the engine's archive calls. */
#pragma once

#include "sandbox/files.h"

/* `shared` (copied) has the folders of ours that were mounted in the container. `uid` and `gid` are
 * its user's. It sends nothing. */
JxFiles *jx_docker_files_new(const char *container, const JxPathMap *shared, uid_t uid, gid_t gid);
