/* What the proxy reads and changes in a client's request to create a container. */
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

/* Whether it has cards, or writes in a folder of this machine: see proxy/followed.h. */
bool jx_request_needs_following(const json_t *request);
bool jx_container_needs_following(const json_t *inspected);
/* A new request with the settings of a container that exists. */
json_t *jx_request_of_container(const json_t *inspected);
/* The cards that it was made with, as jx_selection_encode() writes them; or NULL for none. */
char *jx_container_cards(const json_t *inspected, const json_t *request);
