/* The mounted workspace, seen from inside. */
#pragma once

#include "session/protocol.h"

/* Makes the caller the owner of what the job made below `path`.
 * Gives the number of files and folders that it lacked the rights for. */
unsigned workspace_give_back(const char *path, const JxOwnership *ownership);
/* Adds `path` to safe.directory in the container's own /etc/gitconfig, unless it is ours. */
void workspace_trust(const char *path);
