/* What the proxy changes in a client's request to create a container, besides its cards and labels.
 */
#pragma once

#include "base/json.h"

#include <sys/types.h>

/* The engine takes a key in any case. This gives those that we read or add their usual spelling, or
 * we would miss the client's, and the engine would take ours in its place. Fails for a key that is
 * there in two spellings. */
bool jx_request_respell_keys(json_t *request, GError **error);

/* Mounts the socket `proxy` wherever the request mounts the engine's. False if it has no such
 * mount. */
bool jx_request_redirect_socket(json_t *request, const char *engine, const char *proxy);
/* The engine makes a missing source of a bind as root's folder, which the caller could not remove.
 * This makes those that lie in a folder of the caller's, as the caller's. */
void jx_request_make_sources(const json_t *request, uid_t uid, gid_t gid);

/* Whether it is for one of the containers that GitLab's runner needs for its own work. The runner
 * gives them the same cards as the job. */
bool jx_request_is_gitlab_helper(const json_t *request);
void jx_request_remove_cards(json_t *request);
