/* Bind mounts of a client that itself runs in a container, whose paths the engine does not know. */
#pragma once

#include "base/json.h"

/* Our `path` as the engine knows it, through `own_mounts` (the Mounts of our container); NULL if
 * it lies in none of them. With no `own_mounts` the path is the same. */
char *jx_translate_path(const json_t *own_mounts, const char *path);
/* Translates each bind of a create request. `workspace` may be NULL. */
bool jx_translate_binds(const json_t *own_mounts, json_t *request, const char *workspace,
                        GError **error);
