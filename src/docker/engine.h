/* A Docker engine, or Podman's compatible service. */
#pragma once

#include "docker/endpoint.h"
#include "http/call.h"

typedef struct JxEngine JxEngine;

enum {
    JX_DEFAULT_GRACE_S = 10 /* of a container with no StopTimeout */
};

/* Chooses the endpoint as the Docker CLI does, and sends nothing. */
JxEngine *jx_engine_new(GError **error);
/* Cancels its open calls. Free its streams and pulls first. Accepts NULL. */
void jx_engine_free(JxEngine *engine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxEngine, jx_engine_free)

/* As DOCKER_HOST would spell it. */
const char *jx_engine_host(const JxEngine *engine);
/* The path of its unix socket, or NULL when it is reached over the network. */
const char *jx_engine_socket(const JxEngine *engine);
const JxEndpoint *jx_engine_endpoint(const JxEngine *engine);
/* The engine's HTTP client, which holds its calls until the API version is negotiated. */
JxHttp *jx_engine_http(JxEngine *engine);
/* The table in which pull.c finds the pulls in flight, so that jobs can share them. */
GHashTable *jx_engine_pulls(JxEngine *engine);

/* Paths have no version prefix: the first call negotiates it, and others wait for that.
 * `done` may be NULL. */
void jx_engine_call(JxCall **slot, JxEngine *engine, const JxRequest *request, JxReplied done,
                    void *data);
/* The same with all events. For a container's wait, `header` says that it is safe to start. */
void jx_engine_stream(JxCall **slot, JxEngine *engine, const JxRequest *request,
                      const JxCallEvents *events, void *data);

/* Calls back once the engine has answered its ping, or with the reason why it does not. */
void jx_engine_ready(JxCall **slot, JxEngine *engine, JxReplied done, void *data);
/* These three are known once the engine is ready, or any call has had a reply. */
int jx_engine_api(const JxEngine *engine); /* the minor version in use: 41 for 1.41 */
bool jx_engine_is_podman(const JxEngine *engine);
int jx_engine_podman_version(const JxEngine *engine); /* 403 for 4.3; 0 for Docker */
/* A new list of the values of the filter "status" that find a container that has never started. */
json_t *jx_engine_unstarted_states(const JxEngine *engine);

/* GET /info, which is slow, so the first answer is kept. `timeout_ms` is 0 for none. */
void jx_engine_ask_info(JxCall **slot, JxEngine *engine, gint64 timeout_ms,
                        const JxCallEvents *events, void *data);

/* Creates a container from a copy of `request` (create.c). The copy gains the proxies of
 * config.json. A field that this engine would ignore is JX_ERROR_INVALID, and so is an unknown
 * runtime. JX_ERROR_NOT_FOUND means that the image is not there. `name` and `platform` may be NULL.
 */
void jx_engine_create(JxCall **slot, JxEngine *engine, const json_t *request, const char *name,
                      const char *platform, JxReplied done, void *data);
/* Adds only the proxies, for showing a request without an engine. */
void jx_engine_add_proxies(const JxEngine *engine, json_t *request);

/* A user's name for a container, as a path takes it: `docker inspect` adds a leading slash. */
const char *jx_engine_container_name(const char *given);

/* Docker's exit code for the message of a failed start: 127, 126 or else 125. */
int jx_engine_start_failure_code(const char *message);
