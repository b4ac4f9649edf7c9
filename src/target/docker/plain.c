#include "target/docker/plain.h"

#include "spec/finish.h"
#include "spec/image_config.h"
#include "target/docker/container.h"
#include "target/docker/teardown.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    /* The engine cannot end a container whose stream is not read, so a job that is being stopped
     * is read on in spite of a pause: this far, and after SIGKILL to the end. */
    STOPPING_ALLOWANCE = 2 * 1024 * 1024,
    KILL_WAIT_MS = 5000,
    SLOW_START_MS = 30000,
    KEEPER_DELAY_MS = 500, /* the keeper acts on a deadline only if we have not by then */
};

typedef enum {
    CREATED,
    STARTING,
    RUNNING,
    EXITED, /* the rest of its output is still to come */
    ENDED,
} State;

struct JxPlain {
    JxSandbox *sandbox;
    JxContainer *container;
    JxDone ready;
    void *ready_data;
    JxProcessEvents events;
    void *data;

    State state;
    gint64 timeout_ms;
    JxProcessEnd end;
    bool has_deadline, output_ended, paused;
    int early_signal; /* a stop that came during the start */
    gint64 allowance;
    JxSource *timer;
};

static void note(const JxPlain *plain, const char *detail, json_t *value)
{
    jx_record_set(plain->sandbox->request.record,
                  jx_sandbox_resource(plain->sandbox, JX_RESOURCE_PROCESSES), detail, value);
}

/* Nothing runs in the container, which stays if it is kept. */
static void note_ended(const JxPlain *plain)
{
    jx_record_drop(plain->sandbox->request.record,
                   jx_sandbox_resource(plain->sandbox, JX_RESOURCE_PROCESSES));
}

static void report_end(JxPlain *plain, JxProcessEnd end)
{
    plain->state = ENDED;
    jx_source_clear(&plain->timer);
    jx_container_hang_up(plain->container);
    plain->events.ended(&end, plain->data);
}

static void report_loss(JxPlain *plain, const char *cause)
{
    report_end(plain, (JxProcessEnd){JX_EXIT_FAILURE, .failure = cause, .lost = true});
}

static void apply_pause(const JxPlain *plain)
{
    JxAttach *stream = jx_container_stream(plain->container);
    if (stream)
        jx_attach_pause(stream, plain->paused && plain->allowance <= 0);
}

static void on_kill_ignored(void *data)
{
    JxPlain *plain = data;
    note(plain, JX_DETAIL_KILL, json_true());
    report_loss(plain, "the engine does not answer");
}

static void stop(void *data, int signal, gint64 grace_ms)
{
    JxPlain *plain = data;
    if (signal == SIGKILL)
        jx_after(&plain->timer, KILL_WAIT_MS, on_kill_ignored, plain);
    if (plain->state == EXITED)
        return;
    plain->end.stopped_by = JX_STOPPED_BY_CALLER;
    plain->has_deadline = true;
    note(plain, JX_DETAIL_DEADLINE, json_integer(jx_now() + grace_ms + KEEPER_DELAY_MS));
    if (plain->state == STARTING) {
        plain->early_signal = signal;
        return;
    }
    jx_container_signal(plain->container, signal);
    plain->allowance = MAX(plain->allowance, signal == SIGKILL ? G_MAXINT64 : STOPPING_ALLOWANCE);
    apply_pause(plain);
}

/* The start's answer or the first output, whichever comes first, shows that the job has started. */
static void note_deadline(JxPlain *plain)
{
    if (plain->timeout_ms && !plain->has_deadline)
        note(plain, JX_DETAIL_DEADLINE,
             json_integer(jx_now() + plain->timeout_ms + KEEPER_DELAY_MS));
    plain->has_deadline = true;
}

static void on_started(const GError *error, void *data)
{
    JxPlain *plain = data;
    JxSandbox *sandbox = plain->sandbox;
    const JxSpec *spec = sandbox->request.spec;
    if (error) {
        if (error->domain == JX_EXIT_ERROR)
            note_ended(plain);
        report_end(plain, jx_process_end_of_error(error));
        return;
    }
    plain->state = RUNNING;
    if (spec->detach && plain->early_signal) {
        report_end(plain, plain->end);
        return;
    }
    if (spec->detach) {
        note(plain, JX_DETAIL_DETACHED, json_true());
        g_autofree char *line = g_strconcat(sandbox->id, "\n", NULL);
        plain->events.output(JX_STDOUT, line, strlen(line), plain->data);
        report_end(plain, (JxProcessEnd){0});
        return;
    }
    /* Our own count begins only now, and the keeper must not act before it has run out. */
    plain->has_deadline = plain->early_signal != 0;
    note_deadline(plain);
    if (spec->interactive)
        jx_attach_relay(jx_container_stream(plain->container), STDIN_FILENO);
    if (spec->tty && spec->window.rows)
        jx_container_resize(plain->container, spec->window);
    if (plain->early_signal)
        stop(plain, plain->early_signal, spec->stop_timeout_ms);
    sandbox->observer.phase(JX_PHASE_RUNNING, sandbox->data);
}

static void on_exited(const JxContainerExit *exit, void *data)
{
    JxPlain *plain = data;
    if (exit->error) {
        report_loss(plain, exit->error->message);
        return;
    }
    plain->state = EXITED;
    /* A restart policy would have the container outlive us. */
    if (!jx_spec_restarts(plain->sandbox->request.spec))
        note_ended(plain);
    JxProcessEnd *end = &plain->end;
    end->code = exit->status;
    end->out_of_memory = exit->out_of_memory;
    end->stop_signal = exit->stop_signal;
    /* While we were suspended, the keeper may have stopped it for us. */
    if (!end->stopped_by && plain->timeout_ms && exit->ran_ms > plain->timeout_ms)
        end->stopped_by = JX_STOPPED_BY_TIME_LIMIT;
    else if (!end->stopped_by && exit->stop_signal)
        end->stopped_by = JX_STOPPED_BY_OUTSIDER;
    /* What is left is in the engine's buffers, and so is bounded. */
    plain->allowance = G_MAXINT64;
    apply_pause(plain);
    if (plain->output_ended)
        report_end(plain, plain->end);
}

static void on_output(int stream, const char *bytes, size_t length, void *data)
{
    JxPlain *plain = data;
    if (plain->state == STARTING)
        note_deadline(plain);
    if (plain->paused && plain->allowance > 0) {
        plain->allowance -= (gint64)length;
        apply_pause(plain);
    }
    if (plain->state != CREATED)
        plain->events.output(stream, bytes, length, plain->data);
}

static void on_output_ended(const GError *error, void *data)
{
    JxPlain *plain = data;
    plain->output_ended = true;
    if (error && plain->state != CREATED) {
        g_autofree char *cause =
            g_strconcat("lost the engine, and with it the job's output: ", error->message, NULL);
        report_loss(plain, cause);
    } else if (plain->state == EXITED) {
        report_end(plain, plain->end);
    }
}

static void on_ready(const GError *error, void *data)
{
    const JxPlain *plain = data;
    plain->ready(error, plain->ready_data);
}

JxPlain *jx_plain_new(JxEngine *engine, JxSandbox *sandbox, JxDone ready, void *data)
{
    static const JxContainerEvents events = {on_ready, on_started, on_exited, on_output,
                                             on_output_ended};
    bool attached = !sandbox->request.spec->detach;
    JxContainerPlan plan = {sandbox->settings, NULL, attached, attached,
                            attached ? jx_image_stop_signal(sandbox->image, sandbox->settings) : 0};
    JxPlain *plain = g_new(JxPlain, 1);
    *plain = (JxPlain){sandbox, jx_container_listen(engine, sandbox->id, &plan, &events, plain),
                       ready, data};
    return plain;
}

static void pass_signal(void *data, int signal)
{
    const JxPlain *plain = data;
    if (plain->state == RUNNING)
        jx_container_signal(plain->container, signal);
}

static void pause_output(void *data, bool paused)
{
    JxPlain *plain = data;
    plain->paused = paused;
    apply_pause(plain);
}

static void resize(void *data, JxWindow window)
{
    const JxPlain *plain = data;
    if (plain->state == RUNNING)
        jx_container_resize(plain->container, window);
}

JxSandboxProcess jx_plain_run(JxPlain *plain, const JxSpawn *spawn, const JxProcessEvents *events,
                              void *data)
{
    static const struct JxSandboxProcessOps ops = {stop, pass_signal, pause_output, resize};
    plain->events = *events;
    plain->data = data;
    plain->timeout_ms = spawn->timeout_ms;
    plain->state = STARTING;
    /* We may be suspended before we hear of the start. */
    if (plain->timeout_ms)
        note(plain, JX_DETAIL_DEADLINE, json_integer(jx_now() + SLOW_START_MS + plain->timeout_ms));
    jx_container_start(plain->container);
    return (JxSandboxProcess){&ops, plain};
}

void jx_plain_hang_up(JxPlain *plain)
{
    if (plain)
        jx_container_hang_up(plain->container);
}

void jx_plain_free(JxPlain *plain)
{
    if (plain)
        jx_container_free(plain->container);
    g_free(plain);
}
