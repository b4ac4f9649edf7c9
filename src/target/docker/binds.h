/* The bind mounts of a create request. A client that itself runs in a container has paths that the
 * engine does not know, and must translate them. */
#pragma once

#include "base/json.h"
#include "base/path_map.h"

/* The request's writable binds of folders on this machine. Their `outside` has no link in it. */
JxPathMap *jx_writable_binds(const json_t *request);

/* `own_mounts` is the Mounts of the container that we run in; NULL if there is none. */

/* Our `path` as the engine knows it; NULL if it lies in none of those mounts. */
char *jx_translate_path(const json_t *own_mounts, const char *path);
/* The sources of the request's -v that do not exist, and that would lie in a folder of the
 * caller's. The engine would make them, and the folders above them, as root. */
GStrv jx_missing_sources(const json_t *own_mounts, const json_t *request);
/* Translates each bind of a create request. `workspace` may be NULL. */
bool jx_translate_binds(const json_t *own_mounts, json_t *request, const char *workspace,
                        GError **error);
