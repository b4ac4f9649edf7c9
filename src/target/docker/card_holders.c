/* The engine does not list a container as running while it is being started. So a scan has three
 * steps:
 *
 *  1. Each created container on the wanted cards is waited for if it is starting. It is removed if
 *     its owner is dead: a lease ends when a client and its keeper are both killed. It holds its
 *     cards if its client has another runtime folder, where we cannot see its lease.
 *  2. `docker restart` stops a container and starts it again, and nothing says that the second half
 *     will follow. So a container that has just been stopped on the wanted cards is given a moment.
 *  3. The running containers are listed. Ours name their cards in a label. Any other is inspected,
 *     once in its life.
 */
#include "target/docker/card_holders.h"

#include "base/owner.h"
#include "base/text.h"
#include "cards/sysroot.h"
#include "docker/api.h"
#include "target/docker/labels.h"

enum {
    PARALLEL_INSPECTIONS = 4,
    INSPECTION_TIMEOUT_MS = 5000, /* after which the jobs are told what they wait for */
    START_TIMEOUT_MS = 120 * 1000,
    RESTART_MS = 1000, /* between the halves of a restart, at most */
    RETRY_MS = 500,    /* after a wait that failed, so that a faulty engine is not hammered */
};

typedef struct {
    JxContainerSource source;
    JxEngine *engine;
    char *own_container; /* a client in a container must not wait for that container */
    json_t *inspected;   /* by id: the encoded cards of other tools' containers, or JX_NO_CARDS */
} CardHolders;

typedef struct {
    JxContainerQuery *query;
    const char *id;
    JxCall *call;
    JxSource *timeout;
} Inspection;

struct JxContainerQuery {
    JxContainerQuery **slot;
    CardHolders *holders;
    JxCall *call;
    void *data;

    /* Of a scan. */
    JxContainersScanned scanned;
    const JxCards *cards;
    JxCardSet wanted;
    json_t *containers; /* the listing of the current step */
    size_t next;        /* the first of them that has not been dealt with */
    gint64 start_deadline_ms;
    GPtrArray *found; /* of JxHolder */
    Inspection inspections[PARALLEL_INSPECTIONS];
    json_t *inspected; /* its own, since another vendor's scan may run at the same time */

    /* Of a watch. */
    JxCallback stopped;
    JxSource *retry;
};

static void cancel(JxContainerQuery **slot)
{
    JxContainerQuery *query = g_steal_pointer(slot);
    if (!query)
        return;
    jx_call_clear(&query->call);
    for (size_t i = 0; i < PARALLEL_INSPECTIONS; i++) {
        jx_call_clear(&query->inspections[i].call);
        jx_source_clear(&query->inspections[i].timeout);
    }
    jx_source_clear(&query->retry);
    json_decref(query->containers);
    g_clear_pointer(&query->found, g_ptr_array_unref);
    json_decref(query->inspected);
    g_free(query);
}

static JxContainerQuery *new_query(JxContainerQuery **slot, CardHolders *holders, void *data)
{
    cancel(slot);
    *slot = g_new(JxContainerQuery, 1);
    **slot = (JxContainerQuery){.slot = slot, .holders = holders, .data = data};
    return *slot;
}

/* The encoded cards in a listed container's label; NULL when only an inspection can tell. */
static const char *labelled_cards(const json_t *container)
{
    const char *tree = jx_container_label(container, JX_LABEL_CARDS_TREE);
    g_autofree char *our_tree = jx_sysroot_simulation();
    bool is_on_our_tree = g_str_equal(tree ? tree : "", our_tree);
    if (!jx_container_is_ours(container))
        return (tree && !is_on_our_tree) || jx_request_is_monitor(container) ? JX_NO_CARDS : NULL;
    const char *cards = jx_container_label(container, JX_LABEL_CARDS);
    return cards && is_on_our_tree ? cards : JX_NO_CARDS;
}

static bool uses_our_runtime_folder(const json_t *container)
{
    g_autofree char *ours = jx_runtime_folder_identity();
    return g_strcmp0(jx_container_label(container, JX_LABEL_CARDS_FOLDER), ours) == 0;
}

/* NULL when `cards`, which may be NULL, names none. */
static JxHolder *holder_of(const json_t *container, const char *cards)
{
    const char *id = jx_json_string(container, "Id");
    JxSelection selection;
    if (!id || !jx_selection_decode(cards, &selection))
        return NULL;
    const char *name = json_string_value(json_array_get(json_object_get(container, "Names"), 0));
    const char *entry = jx_container_label(container, JX_LABEL_CARDS_ENTRY);
    gint64 created = jx_json_integer(container, "Created");
    JxHolder *holder = g_new(JxHolder, 1);
    *holder = (JxHolder){
        .kind = JX_HOLDER_CONTAINER,
        .selection = selection,
        .title = jx_printable(name ? name + (*name == '/') : id),
        .command = jx_holder_text(jx_json_string(container, "Command")),
        .pipeline =
            jx_holder_text(jx_container_label(container, "com.gitlab.gitlab-runner.job.url")),
        .since_us = CLAMP(created, 0, G_MAXINT64 / G_USEC_PER_SEC) * G_USEC_PER_SEC,
        .entry = jx_container_is_ours(container) ? g_strdup(entry) : NULL,
        .container = g_strdup(id),
    };
    holder->ends_with_lease =
        holder->entry && uses_our_runtime_folder(container) &&
        g_strcmp0(jx_container_label(container, JX_LABEL_KIND), JX_KIND_SUPERVISED) == 0;
    return holder;
}

static void end_scan(JxContainerQuery *query, GPtrArray *holders, const GError *error)
{
    JxContainersScanned scanned = query->scanned;
    void *data = query->data;
    cancel(query->slot);
    scanned(holders, error, data);
}

/* Keeps a step's listing. False when it failed, which has ended the scan. */
static bool take_listing(JxContainerQuery *query, const JxReply *reply)
{
    if (reply->error) {
        end_scan(query, NULL, reply->error);
        return false;
    }
    json_decref(query->containers);
    query->containers = json_incref(reply->json);
    query->next = 0;
    return true;
}

/* Step 3: the running containers. */

/* A container that we know nothing about may have any card. */
static void add_unclear(GPtrArray *holders, const json_t *container)
{
    for (const JxVendor *const *vendor = jx_vendors; *vendor; vendor++) {
        JxHolder *holder = holder_of(container, (*vendor)->name);
        holder->sighting = JX_SIGHTED_UNCLEAR;
        g_ptr_array_add(holders, holder);
    }
}

static void report_holders(JxContainerQuery *query)
{
    g_autoptr(GPtrArray) holders = g_steal_pointer(&query->found);
    size_t i;
    const json_t *container;
    json_array_foreach(query->containers, i, container) {
        const char *id = jx_json_string(container, "Id");
        if (!id || g_strcmp0(id, query->holders->own_container) == 0)
            continue;
        const char *cards = labelled_cards(container);
        if (!cards)
            cards = json_string_value(json_object_get(query->inspected, id));
        JxHolder *holder = holder_of(container, cards);
        if (holder)
            g_ptr_array_add(holders, holder);
        else if (!cards)
            add_unclear(holders, container);
    }
    /* The cache thus forgets the containers that are gone. */
    json_decref(query->holders->inspected);
    query->holders->inspected = g_steal_pointer(&query->inspected);
    end_scan(query, holders, NULL);
}

static const char *next_to_inspect(JxContainerQuery *query)
{
    while (query->next < json_array_size(query->containers)) {
        const json_t *container = json_array_get(query->containers, query->next++);
        const char *id = jx_json_string(container, "Id");
        if (!id || labelled_cards(container))
            continue;
        json_t *cached = json_object_get(query->holders->inspected, id);
        if (!cached)
            return id;
        json_object_set(query->inspected, id, cached);
    }
    return NULL;
}

static void inspect_running(JxContainerQuery *query);

static void end_inspection(void *data)
{
    Inspection *inspection = data;
    jx_call_clear(&inspection->call);
    jx_source_clear(&inspection->timeout);
    inspect_running(inspection->query);
}

/* The encoded cards of an inspected container. */
static char *inspected_cards(const json_t *container)
{
    const json_t *config = jx_json_at(container, "Config");
    json_auto_t *request = json_pack("{sO? sO?}", "Env", jx_json_at(config, "Env"), "HostConfig",
                                     jx_json_at(container, "HostConfig"));
    g_auto(JxSelection) selection = {0};
    bool holds =
        !jx_request_is_monitor(config) && jx_selection_of_request(request, true, &selection);
    return holds ? jx_selection_encode(&selection) : g_strdup(JX_NO_CARDS);
}

static void on_running_inspected(const JxReply *reply, void *data)
{
    Inspection *inspection = data;
    if (reply->error ? reply->error->code == JX_ERROR_NOT_FOUND : json_is_object(reply->json)) {
        g_autofree char *cards = inspected_cards(reply->json);
        json_object_set_new(inspection->query->inspected, inspection->id, jx_json_text(cards));
    }
    end_inspection(inspection);
}

static void inspect_running(JxContainerQuery *query)
{
    bool busy = false;
    for (size_t i = 0; i < PARALLEL_INSPECTIONS; i++) {
        Inspection *inspection = &query->inspections[i];
        if (!inspection->call && (inspection->id = next_to_inspect(query))) {
            inspection->query = query;
            jx_api_inspect_container(&inspection->call, query->holders->engine, inspection->id,
                                     on_running_inspected, inspection);
            jx_after(&inspection->timeout, INSPECTION_TIMEOUT_MS, end_inspection, inspection);
        }
        busy |= inspection->call != NULL;
    }
    if (!busy)
        report_holders(query);
}

static void on_running_listed(const JxReply *reply, void *data)
{
    JxContainerQuery *query = data;
    if (!take_listing(query, reply))
        return;
    bool has_all = jx_engine_is_podman(query->holders->engine);
    for (size_t i = has_all ? json_array_size(query->containers) : 0; i-- > 0;) {
        if (!jx_container_has_processes(json_array_get(query->containers, i)))
            json_array_remove(query->containers, i);
    }
    inspect_running(query);
}

/* Podman has no filter that finds a container in the grace period of a stop. */
static void list_running(JxContainerQuery *query)
{
    JxEngine *engine = query->holders->engine;
    jx_api_list_containers(&query->call, engine, jx_engine_is_podman(engine), NULL,
                           on_running_listed, query);
}

static const char *current_id(const JxContainerQuery *query)
{
    return jx_json_string(json_array_get(query->containers, query->next), "Id");
}

/* Asks about the current container. The engine answers only when a start that it has begun is over.
 */
static void inspect_current(JxContainerQuery *query, JxReplied done)
{
    query->start_deadline_ms = jx_now() + START_TIMEOUT_MS;
    jx_api_inspect_container(&query->call, query->holders->engine, current_id(query), done, query);
}

/* False if there is an answer, or no time left for one. */
static bool inspect_again(JxContainerQuery *query, const JxReply *reply, JxReplied done)
{
    if (!g_error_matches(reply->error, JX_ERROR, JX_ERROR_TIMED_OUT) ||
        jx_now() >= query->start_deadline_ms)
        return false;
    jx_api_inspect_container(&query->call, query->holders->engine, current_id(query), done, query);
    return true;
}

/* Step 2: the containers that were told to stop, one after another. */

static void on_stopped_inspected(const JxReply *reply, void *data);

static void inspect_stopped(JxContainerQuery *query)
{
    if (current_id(query))
        inspect_current(query, on_stopped_inspected);
    else
        list_running(query);
}

static void on_moment_over(const JxReply *reply, void *query)
{
    inspect_stopped(query);
}

static void on_stopped_inspected(const JxReply *reply, void *data)
{
    JxContainerQuery *query = data;
    if (inspect_again(query, reply, on_stopped_inspected))
        return;
    json_t *stopped = json_array_get(query->containers, query->next);
    g_autofree char *cards = inspected_cards(reply->json);
    g_autoptr(JxHolder) holder = holder_of(stopped, cards);
    gint64 left_ms =
        RESTART_MS - MAX(g_get_real_time() - jx_json_integer(stopped, "Died"), 0) / 1000;
    if (holder && (jx_selection_cards(&holder->selection, query->cards) & query->wanted) &&
        !jx_container_has_processes(reply->json) && left_ms > 0) {
        json_object_del(stopped, "Died");
        jx_api_wait(&query->call, query->holders->engine, current_id(query), JX_WAIT_REMOVED,
                    left_ms, &(JxCallEvents){.done = on_moment_over}, query);
        return;
    }
    query->next++;
    inspect_stopped(query);
}

/* An engine that keeps no events, or does not show them to us, leaves nothing to do here. */
static void on_events(const JxReply *reply, void *data)
{
    JxContainerQuery *query = data;
    json_auto_t *killed = json_object();
    json_auto_t *events = jx_past_events_of(reply);
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        const char *id = jx_json_string(event, "Actor.ID");
        if (!id)
            continue;
        if (jx_json_is(event, "Action", "kill"))
            json_object_set_new(killed, id,
                                json_pack("{ss sI}", "Id", id, "Died", (json_int_t)G_MAXINT64));
        else if (jx_json_is(event, "Action", "die"))
            json_object_set_new(json_object_get(killed, id), "Died",
                                json_integer(jx_json_integer(event, "timeNano") / 1000));
        else
            json_object_del(killed, id);
    }
    json_decref(query->containers);
    query->containers = json_array();
    query->next = 0;
    const char *id;
    json_t *container;
    json_object_foreach(killed, id, container)
        json_array_append(query->containers, container);
    inspect_stopped(query);
}

/* Podman keeps a container locked from the end of a restart's stop until its start. */
static void list_stopped(JxContainerQuery *query)
{
    JxEngine *engine = query->holders->engine;
    if (jx_engine_is_podman(engine))
        list_running(query);
    else
        jx_api_past_events(&query->call, engine, (const char *[]){"kill", "die", "destroy", NULL},
                           START_TIMEOUT_MS / 1000, on_events, query);
}

/* Step 1: the created containers, one after another. */

static void on_created_inspected(const JxReply *reply, void *data);

static void inspect_created(JxContainerQuery *query)
{
    for (; query->next < json_array_size(query->containers); query->next++) {
        const json_t *container = json_array_get(query->containers, query->next);
        g_autoptr(JxHolder) holder = holder_of(container, labelled_cards(container));
        if (holder && (jx_selection_cards(&holder->selection, query->cards) & query->wanted)) {
            inspect_current(query, on_created_inspected);
            return;
        }
    }
    list_stopped(query);
}

/* Any answer will do: a refusal means that somebody else removes the container, or has done so. */
static void on_created_handled(const JxReply *reply, void *data)
{
    JxContainerQuery *query = data;
    query->next++;
    if (reply->status)
        inspect_created(query);
    else
        end_scan(query, NULL, reply->error);
}

static bool is_about_to_start(const json_t *container)
{
    gint64 oldest = (g_get_real_time() / 1000 - START_TIMEOUT_MS) / 1000;
    return jx_container_label(container, JX_LABEL_CARDS_FOLDER) &&
           !uses_our_runtime_folder(container) && jx_json_integer(container, "Created") > oldest;
}

/* A dead owner's start request may be in flight. A stop could arrive before it and do nothing, so
 * the container is removed. A kept container whose start failed stays. */
static void on_created_inspected(const JxReply *reply, void *data)
{
    JxContainerQuery *query = data;
    if (inspect_again(query, reply, on_created_inspected))
        return;
    const json_t *container = json_array_get(query->containers, query->next);
    const char *owner = jx_container_label(container, JX_LABEL_OWNER);
    bool is_unstarted = jx_json_is(reply->json, "State.Status", "created") &&
                        jx_json_is(reply->json, "State.Error", "");
    if (is_unstarted && owner && jx_owner_is_dead(owner)) {
        jx_api_remove_container(&query->call, query->holders->engine, current_id(query), true, true,
                                on_created_handled, query);
        return;
    }
    if (is_unstarted && is_about_to_start(container)) {
        JxHolder *holder = holder_of(container, labelled_cards(container));
        holder->sighting = JX_SIGHTED_STARTING;
        g_ptr_array_add(query->found, holder);
    }
    on_created_handled(reply, query);
}

static void on_created_listed(const JxReply *reply, void *query)
{
    if (take_listing(query, reply))
        inspect_created(query);
}

static void on_engine_known(const JxReply *reply, void *data)
{
    JxContainerQuery *query = data;
    JxEngine *engine = query->holders->engine;
    json_auto_t *filters = json_pack("{so s[s]}", "status", jx_engine_unstarted_states(engine),
                                     "label", JX_LABEL_CARDS);
    if (reply->error)
        end_scan(query, NULL, reply->error);
    else if (query->wanted)
        jx_api_list_containers(&query->call, engine, true, filters, on_created_listed, query);
    else
        list_running(query);
}

static void scan(JxContainerQuery **slot, void *holders, const JxCards *cards, JxCardSet wanted,
                 JxContainersScanned scanned, void *data)
{
    JxContainerQuery *query = new_query(slot, holders, data);
    query->scanned = scanned;
    query->cards = cards;
    query->wanted = wanted;
    query->found = jx_holders_new();
    query->inspected = json_object();
    jx_engine_ready(&query->call, query->holders->engine, on_engine_known, query);
}

static void end_watch(void *data)
{
    JxContainerQuery *query = data;
    JxCallback stopped = query->stopped;
    void *stopped_data = query->data;
    cancel(query->slot);
    stopped(stopped_data);
}

static void on_waited(const JxReply *reply, void *data)
{
    JxContainerQuery *query = data;
    if (reply->error && reply->error->code != JX_ERROR_NOT_FOUND)
        jx_after(&query->retry, RETRY_MS, end_watch, query);
    else
        end_watch(query);
}

static void watch(JxContainerQuery **slot, void *holders, const char *container, JxCallback stopped,
                  void *data)
{
    JxContainerQuery *query = new_query(slot, holders, data);
    query->stopped = stopped;
    jx_api_wait(&query->call, query->holders->engine, container, JX_WAIT_NOT_RUNNING, 0,
                &(JxCallEvents){.done = on_waited}, query);
}

JxContainerSource *jx_card_holders_new(JxEngine *engine)
{
    CardHolders *holders = g_new(CardHolders, 1);
    *holders = (CardHolders){
        .source = {.scan = scan, .watch = watch, .cancel = cancel, .self = holders},
        .engine = engine,
        .own_container = jx_own_container(),
    };
    return &holders->source;
}

void jx_card_holders_free(JxContainerSource *source)
{
    if (!source)
        return;
    CardHolders *holders = source->self;
    json_decref(holders->inspected);
    g_free(holders->own_container);
    g_free(holders);
}
