#include "job/attempt.h"

#include "job/head_start.h"
#include "job/image.h"
#include "job/plain.h"
#include "job/pool.h"
#include "job/verdict.h"

#include <signal.h>
#include <unistd.h>

enum {
    KILL_PATIENCE_MS = 4000 /* for a supervisor that is frozen (docker pause) */
};

typedef struct {
    JxDocker *docker;
    const JxSpec *spec;
    const JxObserver *observer;
    JxAttemptEnded ended;
    void *data;

    JxHeadStart *head_start;
    JxPreparation *preparation;
    JxPlain *plain;
    JxTenancy *tenancy;      /* when the container is the pool's */
    JxSupervised *container; /* else it is ours to close */
    JxSession *session;
    JxProcess *process;
    JxSource *timer;
    JxVerdict verdict;
    char *loss; /* why the session broke */
    bool paused, has_spawned, stopped, closing;
} Attempt;

static void finish(void *data)
{
    Attempt *attempt = data;
    jx_verdict_from_text(&attempt->verdict, JX_EXIT_FAILURE, false, attempt->loss);
    attempt->verdict.end.before_stop = !attempt->stopped;
    /* Also for a job that never got as far as a start. */
    if (attempt->verdict.end.final)
        jx_docker_sweep(attempt->docker);
    attempt->ended(&attempt->verdict.end, attempt->data);
    jx_verdict_clear(&attempt->verdict);
    g_free(attempt->loss);
    g_free(attempt);
}

static void on_closed(const JxSupervisedEnd *end, void *data)
{
    Attempt *attempt = data;
    const JxContainerExit *exit = end->exit;
    if (exit && exit->error)
        jx_verdict_from_error(&attempt->verdict, exit->error);
    /* The job went down with its supervisor. Any other status is not the job's. */
    else if (exit && exit->status == JX_EXIT_SIGNAL + SIGKILL)
        jx_verdict_from_exit(&attempt->verdict, attempt->spec->request, exit->status, SIGKILL,
                             exit->out_of_memory);
    finish(attempt);
}

static void close_attempt(Attempt *attempt)
{
    attempt->closing = true;
    jx_source_clear(&attempt->timer);
    g_clear_pointer(&attempt->preparation, jx_preparation_cancel);
    if (attempt->tenancy) {
        jx_pool_leave(g_steal_pointer(&attempt->tenancy));
        attempt->container = NULL;
    }
    if (attempt->container)
        jx_supervised_close(attempt->container, attempt->stopped, on_closed, attempt);
    else
        jx_after(&attempt->timer, 0, finish, attempt);
}

static void fail(Attempt *attempt, const GError *error)
{
    jx_verdict_from_error(&attempt->verdict, error);
    close_attempt(attempt);
}

static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    const Attempt *attempt = data;
    attempt->observer->output(stream, bytes, length, attempt->data);
}

static void on_process_ended(const JxProcessEnd *end, void *data)
{
    Attempt *attempt = data;
    attempt->process = NULL;
    if (end->lost)
        attempt->loss = g_strconcat("the job's status is unknown: ", end->failure, NULL);
    else if (end->failure)
        jx_verdict_from_text(&attempt->verdict, end->code, end->code != JX_EXIT_FAILURE,
                             end->failure);
    else
        jx_verdict_from_exit(&attempt->verdict, jx_supervised_prepared(attempt->container)->request,
                             end->code, end->signal, end->oom_kills > 0);
    close_attempt(attempt);
}

static void spawn(void *data)
{
    Attempt *attempt = data;
    const JxSpec *spec = attempt->spec;
    if (attempt->paused || attempt->closing)
        return;
    g_auto(GStrv) argv =
        jx_image_command(jx_supervised_prepared(attempt->container)->image, spec->request);
    if (!argv[0]) {
        jx_verdict_from_text(&attempt->verdict, JX_EXIT_FAILURE, true,
                             "no command is given, and the image has none");
        close_attempt(attempt);
        return;
    }
    g_auto(GStrv) env = attempt->tenancy ? jx_pool_variables(spec) : NULL;
    JxSpawn request = {
        .argv = (const char *const *)argv,
        .env = (const char *const *)env,
        .has_input = spec->interactive,
        .input_fd = STDIN_FILENO,
        .tty = spec->tty,
        .window = spec->window,
        .merge_output = spec->merge_output,
        .sole = true,
        .main = true,
    };
    attempt->has_spawned = true;
    attempt->observer->image(
        jx_json_string(jx_supervised_prepared(attempt->container)->image, "Id"), attempt->data);
    attempt->process = jx_process_spawn(attempt->session, &request,
                                        &(JxProcessEvents){on_output, on_process_ended}, attempt);
    attempt->observer->phase(JX_PHASE_RUNNING, attempt->data);
}

static void on_ready(JxSession *session, const GError *error, void *data)
{
    Attempt *attempt = data;
    attempt->session = session;
    if (error)
        fail(attempt, error);
    else
        spawn(attempt);
}

static void on_room(JxSupervised *container, JxSession *session, const GError *error, void *data)
{
    Attempt *attempt = data;
    attempt->container = container;
    const JxLease *lease = error ? NULL : jx_supervised_prepared(container)->lease;
    if (lease)
        attempt->observer->devices(jx_lease_devices(lease), attempt->data);
    on_ready(session, error, attempt);
}

static void on_plain_ended(const JxAttemptEnd *end, void *data)
{
    Attempt *attempt = data;
    attempt->ended(end, attempt->data);
    g_free(attempt);
}

/* Whether the user's options ask for what only the engine's own handling gives. */
static bool asks_for_plain(const JxSpec *spec)
{
    /* The log of a kept container stays readable, unless secrets could get into it. */
    return jx_spec_plain_option(spec) || (!spec->remove && !spec->secrets->len);
}

static void on_prepared(JxPrepared *prepared, const GError *error, void *data)
{
    Attempt *attempt = data;
    const JxSpec *spec = attempt->spec;
    attempt->preparation = NULL;
    if (error) {
        fail(attempt, error);
        return;
    }
    if (asks_for_plain(spec) || !jx_supervised_suits(prepared)) {
        attempt->observer->image(jx_json_string(prepared->image, "Id"), attempt->data);
        attempt->plain =
            jx_plain_start(prepared, attempt->observer, attempt->data, on_plain_ended, attempt);
        return;
    }
    JxSupervisedEvents events = {on_ready, attempt->observer->notice, attempt->data};
    attempt->container = jx_supervised_start(prepared, JX_FOR_A_JOB, &events, attempt);
}

static void prepare(Attempt *attempt)
{
    attempt->preparation = jx_prepare(attempt->docker, attempt->spec, attempt->observer,
                                      attempt->data, on_prepared, attempt);
}

static void on_head_start(JxSupervised *container, JxSession *session, const GError *error,
                          void *data)
{
    Attempt *attempt = data;
    attempt->head_start = NULL;
    attempt->container = container;
    if (attempt->stopped)
        close_attempt(attempt);
    else if (container || error)
        on_ready(session, error, attempt);
    else
        prepare(attempt);
}

void *jx_attempt_start(JxBackend *backend, const JxSpec *spec, const JxObserver *observer,
                       JxAttemptEnded ended, void *data)
{
    Attempt *attempt = g_new(Attempt, 1);
    *attempt = (Attempt){(JxDocker *)backend, spec, observer, ended, data};
    if (jx_pool_suits(spec) && !asks_for_plain(spec))
        attempt->tenancy =
            jx_pool_enter(attempt->docker->pool, spec, observer, data, on_room, attempt);
    else if (jx_head_start_suits(attempt->docker, spec))
        attempt->head_start =
            jx_head_start(attempt->docker, spec, observer, data, on_head_start, attempt);
    else
        prepare(attempt);
    return attempt;
}

static void give_up(void *data)
{
    const Attempt *attempt = data;
    jx_supervised_give_up(attempt->container);
}

void jx_attempt_stop(void *data, int signal)
{
    Attempt *attempt = data;
    if (attempt->plain)
        jx_plain_stop(attempt->plain, signal);
    if (attempt->plain || attempt->closing)
        return;
    attempt->stopped = true;
    if (attempt->head_start) {
        jx_head_start_abandon(attempt->head_start);
    } else if (!attempt->process) {
        close_attempt(attempt);
    } else if (signal == SIGKILL) {
        jx_process_signal_all(attempt->process, SIGKILL);
        jx_after(&attempt->timer, KILL_PATIENCE_MS, give_up, attempt);
    } else {
        const json_t *image = jx_supervised_prepared(attempt->container)->image;
        jx_process_signal_group(attempt->process,
                                signal ? signal
                                       : jx_image_stop_signal(image, attempt->spec->request));
    }
}

void jx_attempt_pause(void *data, bool paused)
{
    Attempt *attempt = data;
    attempt->paused = paused;
    if (attempt->preparation)
        jx_preparation_hold(attempt->preparation, paused);
    else if (attempt->plain)
        jx_plain_pause(attempt->plain, paused);
    else if (attempt->process)
        jx_process_pause(attempt->process, paused);
    else if (attempt->session && !attempt->has_spawned && !attempt->closing)
        jx_after(&attempt->timer, 0, spawn, attempt);
}

void jx_attempt_signal(void *data, int signal)
{
    const Attempt *attempt = data;
    if (attempt->plain)
        jx_plain_signal(attempt->plain, signal);
    else if (attempt->process)
        jx_process_signal(attempt->process, signal);
}

void jx_attempt_resize(void *data, JxWindow window)
{
    const Attempt *attempt = data;
    if (attempt->plain)
        jx_plain_resize(attempt->plain, window);
    else if (attempt->process)
        jx_process_resize(attempt->process, window);
}
