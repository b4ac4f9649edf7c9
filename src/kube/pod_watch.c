#include "kube/pod_watch.h"

#include "base/loop.h"
#include "http/json_lines.h"

enum {
    RESTART_DELAY_MS = 250,
    OUTAGE_MS = 10 * 1000,
    /* The server ends a watch after five minutes; a longer one has lost its connection. */
    WATCH_TIMEOUT_MS = 330 * 1000,
};

struct JxPodWatch {
    JxKube *kube;
    char *path;
    JxPodWatchEvents events;
    void *data;
    json_t *pods;  /* by uid */
    char *version; /* of the last event; NULL when the pods must be listed anew */
    JxKubeCall *call;
    JxJsonLines lines;
    JxSource *restart, *outage;
    bool has_worked;
    gint64 outage_began; /* 0 while the watch is open */
};

static void set_version(JxPodWatch *watch, const json_t *object)
{
    g_free(watch->version);
    watch->version = g_strdup(jx_json_string(object, "metadata.resourceVersion"));
}

static void take_pod(JxPodWatch *watch, json_t *pod, bool gone)
{
    const char *uid = jx_json_string(pod, "metadata.uid");
    if (!uid)
        return;
    json_object_del(json_object_get(pod, "metadata"), "managedFields");
    if (gone)
        json_object_del(watch->pods, uid);
    else
        json_object_set(watch->pods, uid, pod);
    watch->events.changed(pod, gone, watch->data);
}

static void open_watch(void *data);

static void restart(JxPodWatch *watch)
{
    jx_kube_call_clear(&watch->call);
    jx_after(&watch->restart, RESTART_DELAY_MS, open_watch, watch);
}

static void report_outage(void *data)
{
    const JxPodWatch *watch = data;
    watch->events.trouble(NULL, watch->data);
}

static void end_outage(void *data)
{
    JxPodWatch *watch = data;
    watch->outage_began = 0;
    jx_source_clear(&watch->outage);
}

/* A server whose database is electing a leader answers 500: no reason to end running jobs. */
static void fail(JxPodWatch *watch, int status, const GError *error)
{
    if (status == 500 && watch->has_worked && jx_now() - watch->outage_began < JX_KUBE_RETRY_MS) {
        restart(watch);
        return;
    }
    end_outage(watch);
    watch->events.trouble(error, watch->data);
}

static void on_bytes(const char *bytes, size_t length, void *data)
{
    JxPodWatch *watch = data;
    jx_json_lines_feed(&watch->lines, bytes, length);
    g_autoptr(GError) error = NULL;
    for (json_t *next; (next = jx_json_lines_next(&watch->lines, &error));) {
        json_auto_t *event = next;
        const char *type = jx_json_string(event, "type");
        json_t *object = json_object_get(event, "object");
        /* Most often "410 Gone": the events since our version have been forgotten. */
        if (!type || g_str_equal(type, "ERROR")) {
            set_version(watch, NULL);
            restart(watch);
            return;
        }
        set_version(watch, object);
        if (!g_str_equal(type, "BOOKMARK"))
            take_pod(watch, object, g_str_equal(type, "DELETED"));
    }
    if (error) {
        set_version(watch, NULL);
        restart(watch);
    }
}

static void on_watch_ended(const JxReply *reply, void *data)
{
    JxPodWatch *watch = data;
    if (reply->status == 410) {
        set_version(watch, NULL);
    } else if (reply->error && reply->status != 200) {
        fail(watch, reply->status, reply->error);
        return;
    }
    restart(watch);
}

static void on_listed(const JxReply *reply, void *data)
{
    JxPodWatch *watch = data;
    set_version(watch, reply->json);
    if (reply->error || !watch->version) {
        g_autoptr(GError) odd =
            g_error_new(JX_ERROR, JX_ERROR_FAILED, "the reply is no list of pods");
        fail(watch, reply->status, reply->error ? reply->error : odd);
        return;
    }
    watch->has_worked = true;
    json_auto_t *before = watch->pods;
    watch->pods = json_object();
    const json_t *items = json_object_get(reply->json, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        take_pod(watch, json_array_get(items, i), false);
    const char *uid = NULL;
    json_t *pod = NULL;
    json_object_foreach(before, uid, pod) {
        if (!json_object_get(watch->pods, uid))
            watch->events.changed(pod, true, watch->data);
    }
    open_watch(watch);
}

static void open_watch(void *data)
{
    JxPodWatch *watch = data;
    if (!watch->outage_began) {
        watch->outage_began = jx_now();
        jx_after(&watch->outage, OUTAGE_MS, report_outage, watch);
    }
    if (!watch->version) {
        jx_kube_call(&watch->call, watch->kube, &(JxRequest){.path = watch->path},
                     &(JxCallEvents){.done = on_listed}, watch);
        return;
    }
    g_autoptr(GString) path = g_string_new(watch->path);
    g_string_append(path, "&watch=true&allowWatchBookmarks=true&timeoutSeconds=300");
    jx_url_add_query(path, "resourceVersion", watch->version);
    jx_json_lines_clear(&watch->lines);
    jx_kube_call(&watch->call, watch->kube,
                 &(JxRequest){.path = path->str, .timeout_ms = WATCH_TIMEOUT_MS},
                 &(JxCallEvents){end_outage, on_bytes, on_watch_ended}, watch);
}

JxPodWatch *jx_pod_watch_new(const JxNamespace *namespace, const char *selector,
                             const JxPodWatchEvents *events, void *data)
{
    JxPodWatch *watch = g_new(JxPodWatch, 1);
    *watch = (JxPodWatch){
        .kube = namespace->kube,
        .path =
            jx_url_path("/api/v1/namespaces/%s/pods?labelSelector=%s", namespace->name, selector),
        .events = *events,
        .data = data,
        .pods = json_object(),
    };
    open_watch(watch);
    return watch;
}

void jx_pod_watch_free(JxPodWatch *watch)
{
    jx_kube_call_clear(&watch->call);
    jx_source_clear(&watch->restart);
    jx_source_clear(&watch->outage);
    jx_json_lines_clear(&watch->lines);
    json_decref(watch->pods);
    g_free(watch->version);
    g_free(watch->path);
    g_free(watch);
}

void jx_pod_watch_retry(JxPodWatch *watch)
{
    if (!watch->call && !watch->restart)
        jx_after(&watch->restart, 0, open_watch, watch);
}

void jx_pod_watch_replay(const JxPodWatch *watch, const char *label, const char *value)
{
    const char *uid = NULL;
    json_t *pod = NULL;
    json_object_foreach(watch->pods, uid, pod) {
        if (g_strcmp0(jx_kube_label(pod, label), value) == 0)
            watch->events.changed(pod, false, watch->data);
    }
}
