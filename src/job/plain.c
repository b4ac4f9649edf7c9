#include "job/plain.h"

#include "job/container.h"
#include "job/custody.h"
#include "job/image.h"
#include "job/sweep.h"
#include "job/verdict.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    /* The engine cannot end a container whose stream is not read, so a job that is being stopped
     * is read on in spite of a pause: this far, and after SIGKILL to the end. */
    STOPPING_ALLOWANCE = 2 * 1024 * 1024,
    KILL_PATIENCE_MS = 5000,
};

struct JxPlain {
    JxPrepared *prepared;
    const JxObserver *observer;
    void *observer_data;
    JxAttemptEnded ended;
    void *data;
    JxContainer *container; /* NULL once it is being disposed of */
    JxSource *timer;
    JxVerdict verdict;
    bool running, has_exited, output_ended, paused, stopped;
    int early_signal; /* a stop that came during the start */
    gint64 allowance;
};

static void finish(const char *failure, void *data)
{
    JxPlain *plain = data;
    if (failure)
        plain->observer->notice(failure, plain->observer_data);
    jx_prepared_free(plain->prepared);
    plain->ended(&plain->verdict.end, plain->data);
    jx_verdict_clear(&plain->verdict);
    g_free(plain);
}

static void on_disposed(void *data)
{
    JxPlain *plain = data;
    const JxPrepared *prepared = plain->prepared;
    if (prepared->gives_back && plain->running && !prepared->spec->detach)
        jx_custody_give_back(prepared->docker, prepared, finish, plain);
    else
        finish(NULL, plain);
}

static void dispose(JxPlain *plain, JxRetirement how)
{
    jx_source_clear(&plain->timer);
    plain->verdict.end.before_stop = !plain->stopped;
    jx_container_dispose(g_steal_pointer(&plain->container), how, on_disposed, plain);
}

static void end_job(JxPlain *plain)
{
    const JxSpec *spec = plain->prepared->spec;
    /* A restart policy would have it outlive us. */
    bool may_run = plain->running && (!plain->has_exited || jx_spec_restarts(spec));
    dispose(plain, (JxRetirement){.stop = may_run, .remove = spec->remove});
}

static void apply_pause(JxPlain *plain)
{
    JxAttach *stream = plain->container ? jx_container_stream(plain->container) : NULL;
    if (stream)
        jx_attach_pause(stream, plain->paused && plain->allowance <= 0);
}

static void on_notice(const char *text, void *data)
{
    const JxPlain *plain = data;
    plain->observer->notice(text, plain->observer_data);
}

static void leave_running(JxPlain *plain)
{
    g_autofree char *line = g_strconcat(jx_container_id(plain->container), "\n", NULL);
    if (plain->prepared->guardian)
        jx_guardian_hand_over(g_steal_pointer(&plain->prepared->guardian));
    jx_verdict_from_text(&plain->verdict, 0, false, NULL);
    dispose(plain, (JxRetirement){0});
    plain->observer->output(JX_STDOUT, line, strlen(line), plain->observer_data);
}

static void on_started(void *data)
{
    JxPlain *plain = data;
    const JxSpec *spec = plain->prepared->spec;
    plain->running = true;
    if (spec->detach) {
        leave_running(plain);
        return;
    }
    if (spec->interactive)
        jx_attach_relay(jx_container_stream(plain->container), STDIN_FILENO);
    if (spec->tty && spec->window.rows)
        jx_container_resize(plain->container, spec->window);
    if (plain->early_signal)
        jx_plain_stop(plain, plain->early_signal);
    plain->observer->phase(JX_PHASE_RUNNING, plain->observer_data);
}

static void on_failed(const GError *error, void *data)
{
    JxPlain *plain = data;
    jx_verdict_from_error(&plain->verdict, error);
    end_job(plain);
}

static void on_exited(const JxContainerExit *exit, void *data)
{
    JxPlain *plain = data;
    if (exit->error) {
        on_failed(exit->error, plain);
        return;
    }
    plain->has_exited = true;
    jx_verdict_from_exit(&plain->verdict, plain->prepared->request, exit->status, 0,
                         exit->out_of_memory);
    /* What is left is in the engine's buffers, and so is bounded. */
    plain->allowance = G_MAXINT64;
    apply_pause(plain);
    if (plain->output_ended)
        end_job(plain);
}

static void on_output(int stream, const char *bytes, size_t length, void *data)
{
    JxPlain *plain = data;
    if (plain->paused && plain->allowance > 0) {
        plain->allowance -= (gint64)length;
        apply_pause(plain);
    }
    plain->observer->output(stream, bytes, length, plain->observer_data);
}

static void on_output_ended(const GError *error, void *data)
{
    JxPlain *plain = data;
    plain->output_ended = true;
    if (error) {
        g_autofree char *reason =
            g_strconcat("lost the engine, and with it the job's output: ", error->message, NULL);
        jx_verdict_clear(&plain->verdict);
        jx_verdict_from_text(&plain->verdict, JX_EXIT_FAILURE, false, reason);
    }
    if (error || plain->has_exited)
        end_job(plain);
}

JxPlain *jx_plain_start(JxPrepared *prepared, const JxObserver *observer, void *observer_data,
                        JxAttemptEnded ended, void *data)
{
    JxPlain *plain = g_new(JxPlain, 1);
    *plain = (JxPlain){prepared, observer, observer_data, ended, data};
    const JxSpec *spec = prepared->spec;
    bool detach = spec->detach;
    jx_prepared_label(prepared, detach ? JX_KIND_DETACHED : JX_KIND_PLAIN, detach || !spec->remove);
    /* Podman loses the status of a container that it removes by itself. */
    jx_json_set(prepared->request, "HostConfig.AutoRemove", json_boolean(detach && spec->remove));
    JxContainerPlan plan = {
        .request = prepared->request,
        .check_workspace = true,
        .attach = !detach,
        .wait = !detach,
        .guard = !detach || prepared->lease || prepared->gives_back,
    };
    JxContainerEvents events = {on_notice, on_started, on_failed,
                                on_exited, on_output,  on_output_ended};
    plain->container = jx_container_start(prepared, &plan, &events, plain);
    return plain;
}

static void give_up(void *data)
{
    JxPlain *plain = data;
    jx_verdict_from_text(&plain->verdict, JX_EXIT_FAILURE, false, NULL);
    dispose(plain, (JxRetirement){.remove = plain->prepared->spec->remove || !plain->running});
}

void jx_plain_stop(JxPlain *plain, int signal)
{
    const JxPrepared *prepared = plain->prepared;
    if (!plain->container)
        return;
    plain->stopped |= !plain->has_exited;
    if (!signal)
        signal = jx_image_stop_signal(prepared->image, prepared->request);
    if (!plain->running) {
        plain->early_signal = signal;
        if (!jx_container_is_starting(plain->container) || prepared->spec->detach)
            give_up(plain);
        else if (signal == SIGKILL)
            jx_after(&plain->timer, KILL_PATIENCE_MS, give_up, plain);
        return;
    }
    jx_plain_signal(plain, signal);
    plain->allowance = MAX(plain->allowance, signal == SIGKILL ? G_MAXINT64 : STOPPING_ALLOWANCE);
    apply_pause(plain);
    if (signal == SIGKILL)
        jx_after(&plain->timer, KILL_PATIENCE_MS, give_up, plain);
}

void jx_plain_pause(JxPlain *plain, bool paused)
{
    plain->paused = paused;
    apply_pause(plain);
}

void jx_plain_signal(JxPlain *plain, int signal)
{
    if (plain->container && plain->running)
        jx_container_signal(plain->container, signal);
}

void jx_plain_resize(JxPlain *plain, JxWindow window)
{
    if (plain->container && plain->running)
        jx_container_resize(plain->container, window);
}
