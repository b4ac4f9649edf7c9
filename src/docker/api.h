/* The Engine API's calls, by name. Each works as jx_engine_call() does: `slot` and `done` may be
 * NULL. A `container` is an id or a name. A call that should answer at once fails with
 * JX_ERROR_TIMED_OUT after JX_API_TIMEOUT_MS. */
#pragma once

#include "docker/engine.h"

enum {
    JX_API_TIMEOUT_MS = 60 * 1000
};

void jx_api_inspect_container(JxCall **slot, JxEngine *engine, const char *container,
                              JxReplied done, void *data);
/* `filters` (or NULL) maps names to lists of values. With `all`, stopped containers count too. */
void jx_api_list_containers(JxCall **slot, JxEngine *engine, bool all, const json_t *filters,
                            JxReplied done, void *data);
/* Whether an inspected or listed container has processes. Podman does not count one as running
 * while it is paused, nor during the grace period of a stop, and lists it only with `all`. */
bool jx_container_has_processes(const json_t *container);
void jx_api_start(JxCall **slot, JxEngine *engine, const char *container, JxReplied done,
                  void *data);
/* The container's own stop signal and grace period, then SIGKILL. */
void jx_api_stop(JxCall **slot, JxEngine *engine, const char *container, gint64 grace_ms,
                 JxReplied done, void *data);
void jx_api_kill(JxCall **slot, JxEngine *engine, const char *container, int signal, JxReplied done,
                 void *data);
void jx_api_remove_container(JxCall **slot, JxEngine *engine, const char *container, bool force,
                             bool volumes, JxReplied done, void *data);

typedef enum {
    JX_WAIT_NOT_RUNNING,
    JX_WAIT_NEXT_EXIT, /* `header` says that it is safe to start the container */
    JX_WAIT_REMOVED,
} JxWaitCondition;

/* `timeout_ms` is 0 for none. */
void jx_api_wait(JxCall **slot, JxEngine *engine, const char *container, JxWaitCondition condition,
                 gint64 timeout_ms, const JxCallEvents *events, void *data);
/* The container's events so far, and then as they come: one JSON object on each line. */
void jx_api_follow_events(JxCall **slot, JxEngine *engine, const char *container,
                          const JxCallEvents *events, void *data);
/* The events of these kinds that any container has had in the last seconds, in the same form. */
void jx_api_past_events(JxCall **slot, JxEngine *engine, const char *const *kinds, int seconds,
                        JxReplied done, void *data);
/* A new list of the events in the reply to that call. It is empty if the call has failed. */
json_t *jx_past_events_of(const JxReply *reply);
/* Whether a path exists in the container, which need not be running: JX_ERROR_NOT_FOUND if not. */
void jx_api_stat_path(JxCall **slot, JxEngine *engine, const char *container, const char *path,
                      JxReplied done, void *data);
/* Unpacks a tar archive in a folder of the container. */
void jx_api_unpack(JxCall **slot, JxEngine *engine, const char *container, const char *folder,
                   GBytes *archive, JxReplied done, void *data);
/* Podman only: runs the container's health check once. */
void jx_api_run_health_check(JxCall **slot, JxEngine *engine, const char *container, JxReplied done,
                             void *data);

void jx_api_inspect_image(JxCall **slot, JxEngine *engine, const char *image, JxReplied done,
                          void *data);
void jx_api_list_images(JxCall **slot, JxEngine *engine, JxReplied done, void *data);

void jx_api_create_network(JxCall **slot, JxEngine *engine, const char *name, json_t *labels,
                           JxReplied done, void *data);
void jx_api_list_networks(JxCall **slot, JxEngine *engine, const json_t *filters, JxReplied done,
                          void *data);
void jx_api_remove_network(JxCall **slot, JxEngine *engine, const char *network, JxReplied done,
                           void *data);

/* The `count` newest containers, in any state. */
void jx_api_list_newest_containers(JxCall **slot, JxEngine *engine, int count,
                                   const json_t *filters, JxReplied done, void *data);

/* Any string may be NULL. */
typedef struct {
    const char *tail;          /* a number of lines, or "all" */
    const char *since, *until; /* seconds since 1970, perhaps with a fraction */
    bool follow, timestamps;
} JxLogsRequest;

/* The container's stdout and stderr, in the format of frames.h. The call has no time limit. */
void jx_api_logs(JxCall **slot, JxEngine *engine, const char *container,
                 const JxLogsRequest *request, const JxCallEvents *events, void *data);

/* The reply's "Id" is the `exec` of the calls below. */
void jx_api_create_exec(JxCall **slot, JxEngine *engine, const char *container,
                        const json_t *request, JxReplied done, void *data);
/* For a detached exec; jx_attach_exec() starts any other. */
void jx_api_start_exec(JxCall **slot, JxEngine *engine, const char *exec, const json_t *request,
                       JxReplied done, void *data);
void jx_api_inspect_exec(JxCall **slot, JxEngine *engine, const char *exec, JxReplied done,
                         void *data);

/* Lets a command block until a call has its reply. Never use it from a callback.
 *
 *     JxAwaited call = {0};
 *     jx_api_list_images(NULL, engine, jx_keep_reply, &call);
 *     json_auto_t *images = jx_await(&call, error); */
typedef struct {
    bool done;
    json_t *json;
    GError *error;
} JxAwaited;

void jx_keep_reply(const JxReply *reply, void *awaited);
/* Runs the loop. Returns the reply's JSON, a JSON null if it has none, or NULL with `error`. */
json_t *jx_await(JxAwaited *awaited, GError **error);
