/* The options that mount something. */
#pragma once

#include "spec/spec.h"

JX_SETTER(jx_add_volume);
JX_SETTER(jx_add_mount);
JX_SETTER(jx_add_tmpfs);
/* The clean form of a path in the container, or NULL if nothing can be mounted there. */
char *jx_mount_target(const char *path, GError **error);
void jx_finish_mounts(JxSpec *spec);
