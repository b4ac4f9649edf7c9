#include "docker/api.h"

#include "base/loop.h"
#include "http/json_lines.h"

/* Takes over `path`. */
static void call(JxCall **slot, JxEngine *engine, JxRequest request, char *path, JxReplied done,
                 void *data)
{
    request.path = path;
    request.timeout_ms += JX_API_TIMEOUT_MS;
    jx_engine_call(slot, engine, &request, done, data);
    g_free(path);
}

static char *filtered(const char *path, const json_t *filters)
{
    GString *url = g_string_new(path);
    g_autofree char *text = json_object_size(filters) ? jx_json_dump(filters, JSON_COMPACT) : NULL;
    jx_url_add_query(url, "filters", text);
    return g_string_free(url, FALSE);
}

void jx_api_inspect_container(JxCall **slot, JxEngine *engine, const char *container,
                              JxReplied done, void *data)
{
    call(slot, engine, (JxRequest){0}, jx_url_path("/containers/%s/json", container), done, data);
}

void jx_api_list_containers(JxCall **slot, JxEngine *engine, bool all, const json_t *filters,
                            JxReplied done, void *data)
{
    call(slot, engine, (JxRequest){0},
         filtered(all ? "/containers/json?all=1" : "/containers/json", filters), done, data);
}

bool jx_container_has_processes(const json_t *container)
{
    static const char *const states[] = {"running", "paused", "stopping", NULL};
    const char *listed = jx_json_string(container, "State");
    const char *state = listed ? listed : jx_json_string(container, "State.Status");
    return jx_json_true(container, "State.Running") || (state && g_strv_contains(states, state));
}

void jx_api_start(JxCall **slot, JxEngine *engine, const char *container, JxReplied done,
                  void *data)
{
    /* A vendor's runtime can take minutes, so a start has no time limit. */
    g_autofree char *path = jx_url_path("/containers/%s/start", container);
    jx_engine_call(slot, engine, &(JxRequest){"POST", path}, done, data);
}

void jx_api_stop(JxCall **slot, JxEngine *engine, const char *container, gint64 grace_ms,
                 JxReplied done, void *data)
{
    call(slot, engine, (JxRequest){"POST", .timeout_ms = grace_ms},
         jx_url_path("/containers/%s/stop", container), done, data);
}

void jx_api_kill(JxCall **slot, JxEngine *engine, const char *container, int signal, JxReplied done,
                 void *data)
{
    g_autofree char *number = g_strdup_printf("%d", signal);
    call(slot, engine, (JxRequest){"POST"},
         jx_url_path("/containers/%s/kill?signal=%s", container, number), done, data);
}

void jx_api_remove_container(JxCall **slot, JxEngine *engine, const char *container, bool force,
                             bool volumes, JxReplied done, void *data)
{
    call(slot, engine, (JxRequest){"DELETE"},
         jx_url_path("/containers/%s?force=%s&v=%s", container, force ? "1" : "0",
                     volumes ? "1" : "0"),
         done, data);
}

void jx_api_wait(JxCall **slot, JxEngine *engine, const char *container, JxWaitCondition condition,
                 gint64 timeout_ms, const JxCallEvents *events, void *data)
{
    static const char *const names[] = {"not-running", "next-exit", "removed"};
    g_autofree char *path =
        jx_url_path("/containers/%s/wait?condition=%s", container, names[condition]);
    jx_engine_stream(slot, engine, &(JxRequest){"POST", path, .timeout_ms = timeout_ms}, events,
                     data);
}

void jx_api_follow_events(JxCall **slot, JxEngine *engine, const char *container,
                          const JxCallEvents *events, void *data)
{
    json_auto_t *filters = json_pack("{s[s]}", "container", container);
    g_autofree char *path = filtered("/events?since=1", filters);
    jx_engine_stream(slot, engine, &(JxRequest){.path = path}, events, data);
}

void jx_api_past_events(JxCall **slot, JxEngine *engine, const char *const *kinds, int seconds,
                        JxReplied done, void *data)
{
    /* An engine whose clock is behind ours would wait until then. */
    static const gint64 timeout_ms = 2000;
    gint64 now = g_get_real_time();
    g_autofree char *window = g_strdup_printf(
        "/events?since=%" G_GINT64_FORMAT "&until=%" G_GINT64_FORMAT ".%06d",
        now / G_USEC_PER_SEC - seconds, now / G_USEC_PER_SEC, (int)(now % G_USEC_PER_SEC));
    json_auto_t *filters =
        json_pack("{s[s] so}", "type", "container", "event", jx_json_from_strv(kinds));
    g_autofree char *path = filtered(window, filters);
    jx_engine_call(slot, engine, &(JxRequest){.path = path, .timeout_ms = timeout_ms}, done, data);
}

json_t *jx_past_events_of(const JxReply *reply)
{
    json_t *events = json_array();
    if (reply->error)
        return events;
    JxJsonLines lines = {0};
    jx_json_lines_feed(&lines, reply->body->str, reply->body->len);
    for (json_t *event; (event = jx_json_lines_next(&lines, NULL));)
        json_array_append_new(events, event);
    jx_json_lines_clear(&lines);
    return events;
}

void jx_api_stat_path(JxCall **slot, JxEngine *engine, const char *container, const char *path,
                      JxReplied done, void *data)
{
    call(slot, engine, (JxRequest){"HEAD"},
         jx_url_path("/containers/%s/archive?path=%s", container, path), done, data);
}

void jx_api_unpack(JxCall **slot, JxEngine *engine, const char *container, const char *folder,
                   GBytes *archive, JxReplied done, void *data)
{
    call(slot, engine, (JxRequest){"PUT", .body = archive, .content_type = "application/x-tar"},
         jx_url_path("/containers/%s/archive?path=%s", container, folder), done, data);
}

void jx_api_run_health_check(JxCall **slot, JxEngine *engine, const char *container, JxReplied done,
                             void *data)
{
    g_autofree char *path = jx_url_path("/libpod/containers/%s/healthcheck", container);
    jx_engine_call(slot, engine, &(JxRequest){.path = path}, done, data);
}

void jx_api_inspect_image(JxCall **slot, JxEngine *engine, const char *image, JxReplied done,
                          void *data)
{
    call(slot, engine, (JxRequest){0}, jx_url_path("/images/%s/json", image), done, data);
}

void jx_api_list_images(JxCall **slot, JxEngine *engine, JxReplied done, void *data)
{
    call(slot, engine, (JxRequest){0}, g_strdup("/images/json"), done, data);
}

void jx_api_create_network(JxCall **slot, JxEngine *engine, const char *name, json_t *labels,
                           JxReplied done, void *data)
{
    json_auto_t *body = json_pack("{ss sO}", "Name", name, "Labels", labels);
    call(slot, engine, (JxRequest){"POST", .json = body}, g_strdup("/networks/create"), done, data);
}

void jx_api_list_networks(JxCall **slot, JxEngine *engine, const json_t *filters, JxReplied done,
                          void *data)
{
    call(slot, engine, (JxRequest){0}, filtered("/networks", filters), done, data);
}

void jx_api_remove_network(JxCall **slot, JxEngine *engine, const char *network, JxReplied done,
                           void *data)
{
    call(slot, engine, (JxRequest){"DELETE"}, jx_url_path("/networks/%s", network), done, data);
}

void jx_api_list_newest_containers(JxCall **slot, JxEngine *engine, int count,
                                   const json_t *filters, JxReplied done, void *data)
{
    g_autofree char *path = g_strdup_printf("/containers/json?all=1&limit=%d", count);
    call(slot, engine, (JxRequest){0}, filtered(path, filters), done, data);
}

void jx_api_logs(JxCall **slot, JxEngine *engine, const char *container,
                 const JxLogsRequest *request, const JxCallEvents *events, void *data)
{
    g_autofree char *start = jx_url_path("/containers/%s/logs?stdout=1&stderr=1", container);
    g_autoptr(GString) path = g_string_new(start);
    jx_url_add_query(path, "tail", request->tail);
    jx_url_add_query(path, "follow", request->follow ? "1" : NULL);
    jx_url_add_query(path, "timestamps", request->timestamps ? "1" : NULL);
    jx_url_add_query(path, "since", request->since);
    jx_url_add_query(path, "until", request->until);
    jx_engine_stream(slot, engine, &(JxRequest){.path = path->str}, events, data);
}

void jx_api_create_exec(JxCall **slot, JxEngine *engine, const char *container,
                        const json_t *request, JxReplied done, void *data)
{
    call(slot, engine, (JxRequest){"POST", .json = request},
         jx_url_path("/containers/%s/exec", container), done, data);
}

void jx_api_start_exec(JxCall **slot, JxEngine *engine, const char *exec, const json_t *request,
                       JxReplied done, void *data)
{
    g_autofree char *path = jx_url_path("/exec/%s/start", exec);
    jx_engine_call(slot, engine, &(JxRequest){"POST", path, request}, done, data);
}

void jx_api_inspect_exec(JxCall **slot, JxEngine *engine, const char *exec, JxReplied done,
                         void *data)
{
    call(slot, engine, (JxRequest){0}, jx_url_path("/exec/%s/json", exec), done, data);
}

void jx_keep_reply(const JxReply *reply, void *awaited)
{
    JxAwaited *kept = awaited;
    kept->done = true;
    if (reply->error)
        kept->error = g_error_copy(reply->error);
    else
        kept->json = reply->json ? json_incref(reply->json) : json_null();
}

json_t *jx_await(JxAwaited *awaited, GError **error)
{
    jx_loop_run_until(&awaited->done);
    if (awaited->error)
        g_propagate_error(error, awaited->error);
    return awaited->json;
}
