#include "target/docker/teardown.h"

#include "base/loop.h"
#include "docker/api.h"
#include "session/protocol.h"
#include "spec/image_config.h"
#include "target/docker/labels.h"

#include <signal.h>
#include <string.h>

enum {
    SLACK_MS = 3000, /* beyond its grace period, for a supervisor to kill what is left */
    EXIT_WAIT_MS = 10000,
    PASSING_WAIT_MS = 1000,
    STATE_POLL_MS = 500,
    EVENTS_LIMIT_S = 24 * 3600, /* how far back a stop signal is looked for */
};

typedef struct {
    JxEngine *engine;
    char *id;
    JxEnding ending;
    bool remove;
    gint64 grace_ms;
    int stop_signal;
    JxSource *timer;
    JxDone done;
    void *data;
} Teardown;

static bool has_failed(const JxReply *reply, JxErrorCode code)
{
    return g_error_matches(reply->error, JX_ERROR, code);
}

/* Podman answers with 500 if the container is removed during the call. */
static bool is_gone(const JxReply *reply)
{
    return has_failed(reply, JX_ERROR_NOT_FOUND) ||
           (reply->error && strstr(reply->error->message, "no such container"));
}

static void finish(const JxReply *reply, void *data)
{
    g_autofree Teardown *teardown = data;
    g_autofree char *id = teardown->id;
    teardown->done(!reply || is_gone(reply) ? NULL : reply->error, teardown->data);
}

static void wait_for(Teardown *teardown, JxWaitCondition condition, gint64 timeout_ms,
                     JxReplied done)
{
    jx_api_wait(NULL, teardown->engine, teardown->id, condition, timeout_ms,
                &(JxCallEvents){.done = done}, teardown);
}

static void on_removed(const JxReply *reply, void *teardown)
{
    /* The engine is removing it already. */
    if (has_failed(reply, JX_ERROR_CONFLICT))
        wait_for(teardown, JX_WAIT_REMOVED, JX_API_TIMEOUT_MS, finish);
    else
        finish(reply, teardown);
}

static void on_ended(const JxReply *reply, void *data)
{
    Teardown *teardown = data;
    if (teardown->remove && !(reply && is_gone(reply)))
        jx_api_remove_container(NULL, teardown->engine, teardown->id, true, true, on_removed,
                                teardown);
    else
        finish(reply, teardown);
}

static void on_killed(const JxReply *reply, void *teardown)
{
    wait_for(teardown, JX_WAIT_NOT_RUNNING, EXIT_WAIT_MS, on_ended);
}

static void kill_container(Teardown *teardown)
{
    jx_api_kill(NULL, teardown->engine, teardown->id, SIGKILL, on_killed, teardown);
}

static void on_waited(const JxReply *reply, void *data)
{
    Teardown *teardown = data;
    if (!has_failed(reply, JX_ERROR_TIMED_OUT))
        on_ended(reply, teardown);
    else if (teardown->ending == JX_END_IN_PASSING)
        finish(NULL, teardown);
    else
        kill_container(teardown);
}

static void await_grace_period(const JxReply *reply, void *data)
{
    Teardown *teardown = data;
    bool is_in_passing = teardown->ending == JX_END_IN_PASSING;
    wait_for(teardown, JX_WAIT_NOT_RUNNING,
             is_in_passing ? PASSING_WAIT_MS : teardown->grace_ms + SLACK_MS, on_waited);
}

/* A job that has had its stop signal gets no second one, which could interrupt its saving. */
static void stop_once(Teardown *teardown, bool has_had_signal)
{
    if (has_had_signal)
        await_grace_period(NULL, teardown);
    else
        jx_api_stop(NULL, teardown->engine, teardown->id, teardown->grace_ms, on_ended, teardown);
}

static void on_events(const JxReply *reply, void *data)
{
    Teardown *teardown = data;
    g_autofree char *signal = g_strdup_printf("%d", teardown->stop_signal);
    bool has_had_signal = false;
    json_auto_t *events = jx_past_events_of(reply);
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        if (jx_json_is(event, "Actor.ID", teardown->id))
            has_had_signal =
                jx_json_is(event, "Action", "kill") &&
                (has_had_signal || jx_json_is(event, "Actor.Attributes.signal", signal));
    }
    stop_once(teardown, has_had_signal);
}

static void on_inspected(const JxReply *reply, void *data)
{
    Teardown *teardown = data;
    const json_t *state = jx_json_at(reply->json, "State"),
                 *config = jx_json_at(reply->json, "Config");
    const json_t *grace = jx_json_at(config, "StopTimeout");
    teardown->grace_ms =
        1000 * (json_is_integer(grace) ? CLAMP(json_integer_value(grace), 0, G_MAXINT)
                                       : JX_DEFAULT_GRACE_S);
    teardown->stop_signal = jx_image_stop_signal(NULL, config);
    if (reply->error) {
        finish(reply, teardown);
    } else if (!jx_container_has_processes(reply->json)) {
        /* A start request may be in flight. A stop could arrive before it and do nothing, so remove
         * the container. One whose start has failed stays, as Docker's does. */
        const char *failure = jx_json_string(state, "Error");
        teardown->remove |= jx_json_is(state, "Status", "created") && !(failure && *failure);
        on_ended(NULL, teardown);
    } else if (teardown->ending == JX_END_AT_ONCE || jx_json_true(state, "Paused")) {
        kill_container(teardown);
    } else if (g_strcmp0(jx_container_label(config, JX_LABEL_KIND), JX_KIND_SUPERVISED) == 0) {
        jx_api_kill(NULL, teardown->engine, teardown->id, JX_SIGNAL_ORPHANED, await_grace_period,
                    teardown);
    } else if (jx_engine_is_podman(teardown->engine)) {
        stop_once(teardown, jx_json_is(state, "Status", "stopping"));
    } else {
        jx_api_past_events(NULL, teardown->engine, (const char *[]){"kill", "start", NULL},
                           (int)MIN(teardown->grace_ms / 1000, EVENTS_LIMIT_S), on_events,
                           teardown);
    }
}

static Teardown *teardown_new(JxEngine *engine, const char *id, JxDone done, void *data)
{
    return g_memdup2(&(Teardown){engine, g_strdup(id), .done = done, .data = data},
                     sizeof(Teardown));
}

void jx_teardown(JxEngine *engine, const char *id, JxEnding ending, bool remove, JxDone done,
                 void *data)
{
    Teardown *teardown = teardown_new(engine, id, done, data);
    teardown->ending = ending;
    teardown->remove = remove;
    if (ending == JX_END_NOT)
        jx_api_remove_container(NULL, engine, id, true, true, on_removed, teardown);
    else if (ending == JX_END_BY_ITSELF)
        wait_for(teardown, JX_WAIT_NOT_RUNNING, EXIT_WAIT_MS, on_waited);
    else
        jx_api_inspect_container(NULL, engine, id, on_inspected, teardown);
}

static void await_stop(void *teardown);

/* The container may be about to start, or have a restart policy and be running again. */
static void on_state(const JxReply *reply, void *data)
{
    Teardown *teardown = data;
    if (jx_container_has_processes(reply->json) ||
        jx_json_is(reply->json, "State.Status", "created"))
        jx_after(&teardown->timer, STATE_POLL_MS, await_stop, teardown);
    else
        finish(reply, teardown);
}

static void on_stopped(const JxReply *reply, void *data)
{
    Teardown *teardown = data;
    jx_api_inspect_container(NULL, teardown->engine, teardown->id, on_state, teardown);
}

static void await_stop(void *teardown)
{
    wait_for(teardown, JX_WAIT_NOT_RUNNING, 0, on_stopped);
}

void jx_await_container(JxEngine *engine, const char *id, JxDone done, void *data)
{
    await_stop(teardown_new(engine, id, done, data));
}
