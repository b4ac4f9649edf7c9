/* The mounted workspace, seen from inside the container. */
#pragma once

#include "session/protocol.h"

JxFolderIdentity mount_identify(const char *path);
/* Adds `path` to safe.directory in the container's own /etc/gitconfig, unless it is ours. */
void mount_trust(const char *path);
