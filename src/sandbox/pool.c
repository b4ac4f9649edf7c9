#include "sandbox/pool.h"

#include "sandbox/targets.h"
#include "spec/finish.h"

#include <string.h>

enum {
    IDLE_MS = 2000,
    /* A sandbox with cards makes way for others: at once when idle, and between jobs when old. */
    LEASED_IDLE_MS = 10,
    LEASED_AGE_MS = 10000,
    /* The next job takes some turns of the loop to arrive, and a slow one (a journal's sync) must
     * not use up the whole wait. */
    IDLE_STEPS = 5,
};

typedef struct {
    JxTargets *targets;
    char *key; /* equal for the jobs that can share it */
    JxSpec *spec;
    JxRecord *record;
    JxSandbox *sandbox;
    JxPoolUser *user; /* NULL while idle */
    gint64 opened_at;
    int idle_steps;
    JxSource *timer;
} Shared;

struct JxPoolUser {
    Shared *shared;
    JxObserver observer;
    JxPoolReady ready;
    void *data;
};

/* Runtimes and their hooks read these when the container is made. Whether PYTHONUNBUFFERED is set
 * depends on the image. */
static bool is_for_the_container(const char *variable)
{
    const char *visible = strstr(variable, "_VISIBLE_");
    return g_str_has_prefix(variable, "NVIDIA_") ||
           g_str_has_prefix(variable, "PYTHONUNBUFFERED=") ||
           (visible && visible < variable + strcspn(variable, "="));
}

static json_t *select_variables(const JxSpec *spec, bool for_the_container)
{
    json_t *selected = json_array();
    const json_t *variables = jx_json_at(spec->request, "Env");
    for (size_t i = 0; i < json_array_size(variables); i++) {
        json_t *variable = json_array_get(variables, i);
        if (is_for_the_container(json_string_value(variable)) == for_the_container)
            json_array_append(selected, variable);
    }
    return selected;
}

void jx_pool_add_variables(const JxSpec *spec, GStrvBuilder *variables)
{
    json_auto_t *own = select_variables(spec, false);
    for (size_t i = 0; i < json_array_size(own); i++)
        g_strv_builder_add(variables, json_string_value(json_array_get(own, i)));
}

bool jx_pool_suits(const JxSpec *spec)
{
    return spec->reuse && !spec->on_host && spec->remove && !spec->name && !spec->cidfile &&
           !jx_spec_given(spec, "publish") && !jx_spec_is_plain(spec);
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
    json_auto_t *settings =
        json_pack("[O s? i i s? s? I]", request, spec->accel, spec->accel_all, spec->accel_share,
                  spec->platform, spec->workspace_target, (json_int_t)spec->stop_timeout_ms);
    return jx_json_dump(settings, JSON_COMPACT | JSON_SORT_KEYS);
}

static void on_closed(const JxProcessEnd *end, void *data)
{
    g_autofree Shared *shared = data;
    jx_targets_finish(shared->targets, shared->record);
    jx_spec_free(shared->spec);
    g_free(shared->key);
    jx_background_done(shared->targets);
}

static void close_shared(Shared *shared)
{
    g_queue_remove(&shared->targets->pool, shared);
    shared->user = NULL;
    jx_source_clear(&shared->timer);
    jx_background_start(shared->targets);
    jx_sandbox_close(shared->sandbox, on_closed, shared);
}

static void on_notice(const char *text, void *data)
{
    const Shared *shared = data;
    if (shared->user)
        shared->user->observer.notice(text, shared->user->data);
    else if (shared->targets->notice)
        shared->targets->notice(text, shared->targets->notice_data);
}

static void on_phase(JxPhase phase, void *data)
{
    const JxPoolUser *user = ((Shared *)data)->user;
    if (user)
        user->observer.phase(phase, user->data);
}

static void on_pull(const struct JxPullProgress *progress, void *data)
{
    const JxPoolUser *user = ((Shared *)data)->user;
    if (user)
        user->observer.pull(progress, user->data);
}

static void hand_over(void *data)
{
    const Shared *shared = data;
    shared->user->ready(shared->sandbox, NULL, shared->user->data);
}

static void on_opened(const GError *error, void *data)
{
    Shared *shared = data;
    shared->opened_at = jx_now();
    shared->user->ready(error ? NULL : shared->sandbox, error, shared->user->data);
}

static void assign(Shared *shared, JxPoolUser *user)
{
    shared->user = user;
    user->shared = shared;
    jx_after(&shared->timer, 0, hand_over, shared);
}

static bool is_usable(const Shared *shared)
{
    const JxSandbox *sandbox = shared->sandbox;
    return sandbox->state == JX_SANDBOX_OPEN && jx_session_is_usable(sandbox->session);
}

JxPoolUser *jx_pool_enter(JxTargets *targets, const JxSpec *spec, const JxObserver *observer,
                          JxPoolReady ready, void *data)
{
    JxPoolUser *user = g_new(JxPoolUser, 1);
    *user = (JxPoolUser){NULL, jx_observer_complete(observer), ready, data};
    json_auto_t *request = shared_request(spec);
    g_autofree char *key = key_of(spec, request);
    for (GList *at = targets->pool.head; at; at = at->next) {
        Shared *shared = at->data;
        if (!shared->user && g_str_equal(shared->key, key) && is_usable(shared)) {
            assign(shared, user);
            return user;
        }
    }

    Shared *shared = user->shared = g_new(Shared, 1);
    *shared = (Shared){targets, g_steal_pointer(&key), jx_spec_copy(spec),
                       jx_record_new(targets->records), .user = user};
    json_decref(shared->spec->request);
    shared->spec->request = json_deep_copy(request);
    g_ptr_array_set_size(shared->spec->secrets, 0);
    g_queue_push_tail(&targets->pool, shared);
    shared->sandbox = jx_sandbox_open(
        targets, &(JxSandboxRequest){jx_target_of(spec), JX_USE_MANY, shared->spec, shared->record},
        &(JxObserver){.notice = on_notice, .phase = on_phase, .pull = on_pull}, on_opened, shared);
    return user;
}

static void idle(void *data)
{
    Shared *shared = data;
    gint64 idle_ms = shared->sandbox->devices ? LEASED_IDLE_MS : IDLE_MS;
    if (shared->idle_steps++ == IDLE_STEPS)
        close_shared(shared);
    else
        jx_after(&shared->timer, idle_ms / IDLE_STEPS, idle, shared);
}

void jx_pool_leave(JxPoolUser *user)
{
    Shared *shared = user->shared;
    shared->user = NULL;
    g_free(user);
    if (!is_usable(shared) ||
        (shared->sandbox->devices && jx_now() - shared->opened_at > LEASED_AGE_MS)) {
        close_shared(shared);
        return;
    }
    /* A job that still waits for the cards of a sandbox of its own takes this one. */
    for (GList *at = shared->targets->pool.head; at; at = at->next) {
        Shared *other = at->data;
        if (other->sandbox->state == JX_SANDBOX_OPENING && !other->sandbox->settings &&
            g_str_equal(other->key, shared->key)) {
            assign(shared, other->user);
            close_shared(other);
            return;
        }
    }
    shared->idle_steps = 0;
    idle(shared);
}

void jx_pool_close(JxTargets *targets)
{
    while (targets->pool.length)
        close_shared(g_queue_peek_head(&targets->pool));
}
