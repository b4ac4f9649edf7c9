#include "job/pool.h"

#include <string.h>

enum {
    IDLE_MS = 2000,
    /* One that holds cards makes way for others: at once when idle, and between jobs when old. */
    LEASED_IDLE_MS = 10,
    LEASED_AGE_MS = 10000,
    /* The next job takes some turns of the loop to arrive, and a slow one (a journal's sync) must
     * not use up the whole wait. */
    IDLE_STEPS = 5,
};

/* A container of the pool, from its preparation on. */
typedef struct {
    JxRoomPool *pool;
    char *key;
    JxSpec *spec;
    JxPreparation *preparation;
    JxSupervised *container;
    JxSession *session;
    JxTenancy *tenant; /* NULL while idle */
    gint64 opened_at, idle_ms;
    int idle_steps;
    JxSource *timer;
} Room;

struct JxTenancy {
    Room *room;
    const JxObserver *observer;
    void *observer_data;
    JxTenancyReady ready;
    void *data;
};

struct JxRoomPool {
    JxDocker *docker;
    GQueue rooms; /* that are not closing; the oldest first */
};

/* Runtimes and their hooks read these when the container is made. */
static bool is_for_the_runtime(const char *variable)
{
    const char *visible = strstr(variable, "_VISIBLE_");
    return g_str_has_prefix(variable, "NVIDIA_") ||
           (visible && visible < variable + strcspn(variable, "="));
}

static json_t *select_variables(const JxSpec *spec, bool for_the_runtime)
{
    json_t *selected = json_array();
    const json_t *variables = jx_json_at(spec->request, "Env");
    for (size_t i = 0; i < json_array_size(variables); i++) {
        json_t *variable = json_array_get(variables, i);
        if (is_for_the_runtime(json_string_value(variable)) == for_the_runtime)
            json_array_append(selected, variable);
    }
    return selected;
}

char **jx_pool_variables(const JxSpec *spec)
{
    json_auto_t *variables = select_variables(spec, false);
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    for (size_t i = 0; i < json_array_size(variables); i++)
        g_strv_builder_add(all, json_string_value(json_array_get(variables, i)));
    for (guint i = 0; i < spec->secrets->len; i++)
        g_strv_builder_add(all, spec->secrets->pdata[i]);
    return g_strv_builder_end(all);
}

bool jx_pool_suits(const JxSpec *spec)
{
    return spec->reuse && spec->remove && !spec->name && !spec->cidfile &&
           !jx_spec_given(spec, "publish");
}

/* The request with nothing in it that is one job's own. */
static json_t *shared_request(const JxSpec *spec)
{
    json_t *request = json_copy(spec->request);
    json_object_del(request, "Cmd");
    json_object_del(request, "Entrypoint");
    json_object_set_new(request, "Env", select_variables(spec, true));
    return request;
}

static char *key_of(const JxSpec *spec, json_t *request)
{
    json_auto_t *settings = json_pack("[O s? s? s? I]", request, spec->accel, spec->platform,
                                      spec->workspace_target, (json_int_t)spec->stop_timeout_ms);
    return jx_json_dump(settings, JSON_COMPACT | JSON_SORT_KEYS);
}

static void room_free(Room *room)
{
    jx_spec_free(room->spec);
    g_free(room->key);
    g_free(room);
}

static void on_room_closed(const JxSupervisedEnd *end, void *data)
{
    Room *room = data;
    JxDocker *docker = room->pool->docker;
    room_free(room);
    jx_docker_chore_done(docker);
}

static void close_room(void *data)
{
    Room *room = data;
    g_queue_remove(&room->pool->rooms, room);
    room->tenant = NULL;
    jx_source_clear(&room->timer);
    jx_preparation_cancel(room->preparation);
    if (room->container) {
        jx_docker_chore(room->pool->docker);
        jx_supervised_close(room->container, false, on_room_closed, room);
    } else {
        room_free(room);
    }
}

static void on_notice(const char *text, void *data)
{
    const JxTenancy *tenant = ((Room *)data)->tenant;
    if (tenant)
        tenant->observer->notice(text, tenant->observer_data);
}

static void on_phase(JxPhase phase, void *data)
{
    const JxTenancy *tenant = ((Room *)data)->tenant;
    tenant->observer->phase(phase, tenant->observer_data);
}

static void on_pull(const struct JxPullProgress *progress, void *data)
{
    const JxTenancy *tenant = ((Room *)data)->tenant;
    tenant->observer->pull(progress, tenant->observer_data);
}

static void on_ready(JxSession *session, const GError *error, void *data)
{
    Room *room = data;
    room->session = session;
    room->opened_at = jx_now();
    room->tenant->ready(room->container, session, error, room->tenant->data);
}

static void on_prepared(JxPrepared *prepared, const GError *error, void *data)
{
    Room *room = data;
    room->preparation = NULL;
    if (error)
        on_ready(NULL, error, room);
    else
        room->container =
            jx_supervised_start(prepared, JX_FOR_MANY_PROCESSES,
                                &(JxSupervisedEvents){on_ready, on_notice, room}, room);
}

static void hand_over(void *data)
{
    const Room *room = data;
    room->tenant->ready(room->container, room->session, NULL, room->tenant->data);
}

static void move_in(Room *room, JxTenancy *tenancy)
{
    room->tenant = tenancy;
    tenancy->room = room;
    jx_after(&room->timer, 0, hand_over, room);
}

JxTenancy *jx_pool_enter(JxRoomPool *pool, const JxSpec *spec, const JxObserver *observer,
                         void *observer_data, JxTenancyReady ready, void *data)
{
    JxTenancy *tenancy = g_new(JxTenancy, 1);
    *tenancy = (JxTenancy){NULL, observer, observer_data, ready, data};
    json_auto_t *request = shared_request(spec);
    g_autofree char *key = key_of(spec, request);
    for (GList *at = pool->rooms.head; at; at = at->next) {
        Room *room = at->data;
        if (!room->tenant && g_str_equal(room->key, key) && jx_session_is_sound(room->session)) {
            move_in(room, tenancy);
            return tenancy;
        }
    }

    Room *room = g_new(Room, 1);
    *room = (Room){pool, g_steal_pointer(&key), jx_spec_copy(spec), .tenant = tenancy};
    json_decref(room->spec->request);
    room->spec->request = json_deep_copy(request);
    g_ptr_array_set_size(room->spec->secrets, 0);
    tenancy->room = room;
    g_queue_push_tail(&pool->rooms, room);
    JxObserver relay = {.notice = on_notice, .phase = on_phase, .pull = on_pull};
    room->preparation = jx_prepare(pool->docker, room->spec, &relay, room, on_prepared, room);
    return tenancy;
}

static void idle(void *data)
{
    Room *room = data;
    if (room->idle_steps++ == IDLE_STEPS)
        close_room(room);
    else
        jx_after(&room->timer, room->idle_ms / IDLE_STEPS, idle, room);
}

void jx_pool_leave(JxTenancy *tenancy)
{
    Room *room = tenancy->room;
    room->tenant = NULL;
    g_free(tenancy);
    bool leased = room->session && jx_supervised_prepared(room->container)->has_lease;
    if (!room->session || !jx_session_is_sound(room->session) ||
        (leased && jx_now() - room->opened_at > LEASED_AGE_MS)) {
        close_room(room);
        return;
    }
    /* A job that still waits for the cards of a container of its own takes this one. */
    for (GList *at = room->pool->rooms.head; at; at = at->next) {
        Room *other = at->data;
        if (other->preparation && g_str_equal(other->key, room->key)) {
            move_in(room, other->tenant);
            close_room(other);
            return;
        }
    }
    room->idle_ms = leased ? LEASED_IDLE_MS : IDLE_MS;
    room->idle_steps = 0;
    idle(room);
}

JxRoomPool *jx_pool_new(JxDocker *docker)
{
    return g_memdup2(&(JxRoomPool){.docker = docker}, sizeof(JxRoomPool));
}

void jx_pool_close(JxRoomPool *pool)
{
    while (pool->rooms.length)
        close_room(g_queue_peek_head(&pool->rooms));
}

void jx_pool_free(JxRoomPool *pool)
{
    g_free(pool);
}
