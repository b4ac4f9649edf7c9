#include "cards/container_scan.h"

#include "base/owner.h"
#include "cards/labels.h"

enum {
    INSPECTORS = 4,
    INSPECTION_MS = 5000, /* one stuck container must not stop every job */
};

typedef struct {
    JxContainerScan *scan;
    JxCall *call;
    const char *id;
} Inspector;

struct JxContainerScan {
    JxEngine *engine;
    char *around_us; /* a client in a container must not wait for that container */
    JxCall *listing;
    json_t *containers; /* of this run */
    size_t next;        /* the first that no inspector has looked at */
    Inspector inspectors[INSPECTORS];
    json_t *known; /* by id: the encoded want of an unlabelled container, or JX_NO_CARDS */
    JxContainersScanned done;
    void *data;
};

JxContainerScan *jx_container_scan_new(JxEngine *engine)
{
    JxContainerScan *scan = g_new0(JxContainerScan, 1);
    scan->engine = engine;
    scan->around_us = jx_own_container();
    scan->known = json_object();
    return scan;
}

void jx_container_scan_free(JxContainerScan *scan)
{
    if (!scan)
        return;
    jx_call_clear(&scan->listing);
    for (size_t i = 0; i < INSPECTORS; i++)
        jx_call_clear(&scan->inspectors[i].call);
    json_decref(scan->containers);
    json_decref(scan->known);
    g_free(scan->around_us);
    g_free(scan);
}

static void finish(JxContainerScan *scan)
{
    g_autoptr(GPtrArray) holders = jx_holders_new();
    json_auto_t *containers = g_steal_pointer(&scan->containers);
    json_auto_t *known = scan->known;
    scan->known = json_object(); /* which forgets those that are gone */
    size_t i;
    const json_t *container;
    json_array_foreach(containers, i, container) {
        const char *id = jx_json_string(container, "Id");
        if (!id || g_strcmp0(id, scan->around_us) == 0)
            continue;
        const char *cards = jx_labels_cards(container);
        if (!cards && (cards = json_string_value(json_object_get(known, id))))
            json_object_set(scan->known, id, json_object_get(known, id));
        JxHolder *holder = jx_labels_holder(container, cards);
        if (holder)
            g_ptr_array_add(holders, holder);
    }
    scan->done(holders, NULL, scan->data);
}

static void inspect_next(JxContainerScan *scan);

static void inspected(const JxReply *reply, void *data)
{
    Inspector *inspector = data;
    if (!reply->error) {
        json_auto_t *request = json_pack("{sO? sO?}", "Env", jx_json_at(reply->json, "Config.Env"),
                                         "HostConfig", jx_json_at(reply->json, "HostConfig"));
        g_auto(JxWant) want = {0};
        bool holds = !jx_is_monitor(jx_json_at(reply->json, "Config")) &&
                     jx_want_of_request(request, true, &want);
        g_autofree char *cards = holds ? jx_want_encode(&want) : g_strdup(JX_NO_CARDS);
        json_object_set_new(inspector->scan->known, inspector->id, jx_json_text(cards));
    }
    inspect_next(inspector->scan);
}

static const char *next_unknown(JxContainerScan *scan)
{
    while (scan->next < json_array_size(scan->containers)) {
        const json_t *container = json_array_get(scan->containers, scan->next++);
        const char *id = jx_json_string(container, "Id");
        if (id && !jx_labels_cards(container) && !json_object_get(scan->known, id))
            return id;
    }
    return NULL;
}

static void inspect_next(JxContainerScan *scan)
{
    bool busy = false;
    for (Inspector *inspector = scan->inspectors; inspector < scan->inspectors + INSPECTORS;
         inspector++) {
        if (!inspector->call && (inspector->id = next_unknown(scan))) {
            g_autofree char *path = jx_url_path("/containers/%s/json", inspector->id);
            inspector->scan = scan;
            jx_engine_call(&inspector->call, scan->engine,
                           &(JxRequest){.path = path, .timeout_ms = INSPECTION_MS}, inspected,
                           inspector);
        }
        busy |= inspector->call != NULL;
    }
    if (!busy)
        finish(scan);
}

static void listed(const JxReply *reply, void *data)
{
    JxContainerScan *scan = data;
    if (reply->error) {
        scan->done(NULL, reply->error, scan->data);
        return;
    }
    scan->containers = json_incref(reply->json);
    scan->next = 0;
    inspect_next(scan);
}

void jx_container_scan_run(JxContainerScan *scan, gint64 timeout_ms, JxContainersScanned done,
                           void *data)
{
    scan->done = done;
    scan->data = data;
    jx_engine_call(&scan->listing, scan->engine,
                   &(JxRequest){.path = "/containers/json", .timeout_ms = timeout_ms}, listed,
                   scan);
}
