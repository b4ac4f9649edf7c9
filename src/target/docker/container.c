#include "target/docker/container.h"

#include "docker/api.h"
#include "docker/resizer.h"
#include "http/json_lines.h"
#include "sandbox/sandbox.h"

#include <signal.h>

enum {
    MISSED_EXIT_MS = 500,
    /* For the events, after the exit. Podman can be set to keep none. */
    EVENTS_MS = 10000,
    PODMAN_EVENTS_MS = 1000,
};

typedef enum {
    LISTENING,
    READY,
    STARTING,
    RUNNING,
    OVER, /* its end is reported, or we have hung up */
} State;

typedef enum {
    EVENTS_NOT_ASKED,
    EVENTS_COMING,
    EVENTS_COMPLETE,
} EventState;

struct JxContainer {
    JxEngine *engine;
    char *id;
    JxContainerPlan plan;
    JxContainerEvents events;
    void *data;

    State state;
    unsigned unready; /* how many listeners are not connected yet */
    JxCall *upload, *start, *wait, *event_call;
    JxAttach *stream;
    JxResizer resizer;
    JxSource *timer, *missed_exit;

    EventState event_state;
    JxJsonLines event_lines;
    gint64 started_ns;
    bool has_exited;
    JxContainerExit exit;
    GError *exit_error;
};

static GError *lost_engine(const char *cause)
{
    return g_error_new(JX_ERROR, JX_ERROR_UNREACHABLE, "lost the engine: %s", cause);
}

static GError *start_error(const char *message)
{
    return g_error_new(JX_EXIT_ERROR, jx_engine_start_failure_code(message),
                       "cannot start the container: %s", message);
}

void jx_container_hang_up(JxContainer *container)
{
    if (!container)
        return;
    container->state = OVER;
    jx_call_clear(&container->upload);
    jx_call_clear(&container->wait);
    jx_call_clear(&container->event_call);
    jx_source_clear(&container->timer);
    jx_source_clear(&container->missed_exit);
    g_clear_pointer(&container->stream, jx_attach_free);
}

void jx_container_free(JxContainer *container)
{
    if (!container)
        return;
    jx_container_hang_up(container);
    jx_call_clear(&container->start);
    jx_resizer_clear(&container->resizer);
    jx_json_lines_clear(&container->event_lines);
    g_clear_error(&container->exit_error);
    g_free(container->id);
    g_free(container);
}

/* The exit */

static void report_exit(void *data)
{
    JxContainer *container = data;
    if (container->state != RUNNING || !container->has_exited ||
        container->event_state == EVENTS_COMING)
        return;
    container->state = OVER;
    container->events.exited(&container->exit, container->data);
}

static void end_events(void *data)
{
    JxContainer *container = data;
    container->event_state = EVENTS_COMPLETE;
    jx_call_clear(&container->event_call);
    jx_after(&container->timer, 0, report_exit, container);
}

static void on_events_ended(const JxReply *reply, void *container)
{
    end_events(container);
}

/* The events tell what the status does not, and outlast a container that the engine has removed. */
static void on_event_bytes(const char *bytes, size_t length, void *data)
{
    JxContainer *container = data;
    JxContainerExit *exit = &container->exit;
    /* Podman tells of a stop only after the exit. */
    const char *last = jx_engine_is_podman(container->engine) ? "cleanup" : "die";
    jx_json_lines_feed(&container->event_lines, bytes, length);
    for (json_t *next; (next = jx_json_lines_next(&container->event_lines, NULL));) {
        json_auto_t *event = next;
        const char *number = jx_json_string(event, "Actor.Attributes.signal");
        int signal = number ? (int)g_ascii_strtoll(number, NULL, 10) : 0;
        if (jx_json_is(event, "Action", "stop"))
            signal = container->plan.stop_signal;
        if (!exit->stop_signal &&
            (signal == SIGTERM || signal == SIGINT || signal == container->plan.stop_signal))
            exit->stop_signal = signal;
        exit->out_of_memory |= jx_json_is(event, "Action", "oom");
        if (jx_json_is(event, "Action", "start"))
            container->started_ns = jx_json_integer(event, "timeNano");
        if (jx_json_is(event, "Action", "die") && container->started_ns)
            exit->ran_ms = (jx_json_integer(event, "timeNano") - container->started_ns) / 1000000;
        if (jx_json_is(event, "Action", last)) {
            end_events(container);
            return;
        }
    }
}

static void follow_events(JxContainer *container)
{
    container->event_state = EVENTS_COMING;
    jx_api_follow_events(&container->event_call, container->engine, container->id,
                         &(JxCallEvents){.bytes = on_event_bytes, .done = on_events_ended},
                         container);
}

static void fail_to_listen(JxContainer *container, const GError *error)
{
    jx_container_hang_up(container);
    container->events.ready(error, container->data);
}

static void on_waited(const JxReply *reply, void *data)
{
    JxContainer *container = data;
    const json_t *status = jx_json_at(reply->json, "StatusCode");
    const char *fault =
        reply->error ? reply->error->message : jx_json_string(reply->json, "Error.Message");
    gint64 code = json_integer_value(status);
    if (fault && *fault)
        container->exit_error = lost_engine(fault);
    else if (!json_is_integer(status) || code < 0 || code > 255)
        jx_fail(&container->exit_error, JX_ERROR_FAILED, "the engine gave no status for the job");
    container->exit.status = (int)code;
    container->exit.error = container->exit_error;
    container->has_exited = true;

    if (container->state == LISTENING && container->exit_error) {
        fail_to_listen(container, container->exit_error);
        return;
    }
    if (container->event_state == EVENTS_NOT_ASKED && code == JX_EXIT_SIGNAL + SIGKILL)
        follow_events(container);
    bool awaits_events = container->event_state == EVENTS_COMING && !container->exit_error;
    gint64 patience = jx_engine_is_podman(container->engine) ? PODMAN_EVENTS_MS : EVENTS_MS;
    jx_after(&container->timer, awaits_events ? patience : 0, end_events, container);
}

/* Some versions of Podman miss the next exit of a very short job. */
static void wait_anew(void *data)
{
    JxContainer *container = data;
    if (container->state == RUNNING && !container->has_exited)
        jx_api_wait(&container->wait, container->engine, container->id, JX_WAIT_NOT_RUNNING, 0,
                    &(JxCallEvents){.done = on_waited}, container);
    else if (container->state < RUNNING)
        jx_after(&container->missed_exit, MISSED_EXIT_MS, wait_anew, container);
}

/* Listening, and the start */

static void on_output(int stream, const char *bytes, size_t length, void *data)
{
    JxContainer *container = data;
    container->events.output(stream, bytes, length, container->data);
}

static void on_stream_closed(const GError *error, void *data)
{
    JxContainer *container = data;
    if (container->state == LISTENING) {
        g_autoptr(GError) refusal = !error || jx_error_is_unanswered(error)
                                        ? lost_engine(error ? error->message : "it hung up")
                                        : start_error(error->message);
        fail_to_listen(container, refusal);
        return;
    }
    if (jx_engine_is_podman(container->engine))
        jx_after(&container->missed_exit, MISSED_EXIT_MS, wait_anew, container);
    container->events.output_ended(error, container->data);
}

static void one_more_ready(void *data)
{
    JxContainer *container = data;
    if (--container->unready)
        return;
    container->state = READY;
    container->events.ready(NULL, container->data);
}

static void listen_to(void *data)
{
    JxContainer *container = data;
    const JxContainerPlan *plan = &container->plan;
    container->unready = 1 + plan->attach + plan->wait;
    if (plan->attach) {
        JxAttachEvents events = {one_more_ready, on_output, on_stream_closed};
        container->stream = jx_attach_open(container->engine, container->id,
                                           jx_json_true(plan->request, "OpenStdin"),
                                           jx_json_true(plan->request, "Tty"), &events, container);
    }
    if (plan->wait)
        jx_api_wait(&container->wait, container->engine, container->id, JX_WAIT_NEXT_EXIT, 0,
                    &(JxCallEvents){.header = one_more_ready, .done = on_waited}, container);
    if (plan->stop_signal)
        follow_events(container);
    one_more_ready(container);
}

static void on_supervisor_copied(const JxReply *reply, void *container)
{
    if (reply->error)
        fail_to_listen(container, reply->error);
    else
        listen_to(container);
}

JxContainer *jx_container_listen(JxEngine *engine, const char *id, const JxContainerPlan *plan,
                                 const JxContainerEvents *events, void *data)
{
    JxContainer *container = g_new(JxContainer, 1);
    *container = (JxContainer){engine, g_strdup(id), *plan, *events, data};
    /* The supervisor comes first, since Podman looks for the program as soon as we attach. */
    if (plan->supervisor)
        jx_api_unpack(&container->upload, engine, id, JX_SUPERVISOR_FOLDER, plan->supervisor,
                      on_supervisor_copied, container);
    else
        jx_after(&container->timer, 0, listen_to, container);
    return container;
}

static void on_started(const JxReply *reply, void *data)
{
    JxContainer *container = data;
    if (container->state != STARTING)
        return;
    g_autoptr(GError) error = NULL;
    if (reply->error) {
        error =
            reply->status ? start_error(reply->error->message) : lost_engine(reply->error->message);
        jx_container_hang_up(container);
    } else {
        container->state = RUNNING;
        if (container->has_exited && !container->timer)
            jx_after(&container->timer, 0, report_exit, container);
    }
    container->events.started(error, container->data);
}

void jx_container_start(JxContainer *container)
{
    container->state = STARTING;
    jx_api_start(&container->start, container->engine, container->id, on_started, container);
}

JxAttach *jx_container_stream(const JxContainer *container)
{
    return container->stream;
}

void jx_container_signal(JxContainer *container, int number)
{
    jx_api_kill(NULL, container->engine, container->id, number, NULL, NULL);
}

void jx_container_resize(JxContainer *container, JxWindow window)
{
    jx_resizer_send(&container->resizer, container->engine, JX_RESIZE_CONTAINER, container->id,
                    window);
}
