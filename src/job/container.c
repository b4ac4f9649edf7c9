#include "job/container.h"

#include "base/files.h"
#include "docker/resizer.h"
#include "job/custody.h"
#include "job/sweep.h"
#include "job/verdict.h"
#include "job/workspace.h"

#include <signal.h>
#include <string.h>

enum {
    CHANGE_PATIENCE_MS = 10000, /* for a create or start that we no longer want */
    MISSED_EXIT_MS = 500,
    EVENTS_MS = 1000,
};

struct JxContainer {
    JxPrepared *prepared;
    JxEngine *engine;
    JxContainerPlan plan;
    JxContainerEvents events;
    void *data;

    char *id;
    JxCall *step, *wait;
    JxAttach *stream;
    JxResizer resizer;
    JxSource *timer;
    unsigned unready; /* how many things the start still waits for */
    bool changing;    /* a create or a start is on its way, and must not be left half done */
    bool freeing_name, has_freed_name, has_started, running;
    bool has_exit, exit_reported;
    JxContainerExit exit;
    GError *exit_error;

    JxRetirement how;
    JxCallback disposed;
    void *disposed_data;
};

static char *path_of(const JxContainer *container, const char *action)
{
    g_autofree char *base = jx_url_path("/containers/%s/", container->id);
    return g_strconcat(base, action, NULL);
}

static void post(JxCall **slot, JxContainer *container, const char *action, JxReplied replied)
{
    g_autofree char *path = path_of(container, action);
    jx_engine_call(slot, container->engine, &(JxRequest){.method = "POST", .path = path}, replied,
                   container);
}

static void hang_up(JxContainer *container)
{
    if (!container->changing)
        jx_call_clear(&container->step);
    jx_call_clear(&container->wait);
    jx_source_clear(&container->timer);
    g_clear_pointer(&container->stream, jx_attach_free);
}

static void finish_disposal(void *data)
{
    JxContainer *container = data;
    JxCallback done = container->disposed;
    void *done_data = container->disposed_data;
    jx_call_clear(&container->step);
    jx_resizer_clear(&container->resizer);
    json_decref((json_t *)container->plan.request);
    g_clear_pointer(&container->plan.supervisor, g_bytes_unref);
    g_clear_error(&container->exit_error);
    g_free(container->id);
    g_free(container);
    done(done_data);
}

static bool has_steps(JxRetirement how)
{
    return how.patience_ms || how.stop || how.remove;
}

static void retire(JxContainer *container)
{
    JxRetirement how = container->has_started ? container->how : (JxRetirement){.remove = true};
    jx_source_clear(&container->timer);
    if (container->id && has_steps(how))
        jx_retire(container->engine, container->id, how, finish_disposal, container);
    else
        jx_after(&container->timer, 0, finish_disposal, container);
}

void jx_container_dispose(JxContainer *container, JxRetirement how, JxCallback done, void *data)
{
    container->how = how;
    container->disposed = done;
    container->disposed_data = data;
    container->changing &= !container->has_started || has_steps(how);
    /* First, since the engine cannot kill a container whose stream nobody reads. */
    hang_up(container);
    if (container->changing)
        jx_after(&container->timer, CHANGE_PATIENCE_MS, finish_disposal, container);
    else if (!container->freeing_name)
        retire(container);
}

static void fail(JxContainer *container, const GError *error)
{
    hang_up(container);
    container->events.failed(error, container->data);
}

static GError *loss_of(const char *cause)
{
    return g_error_new(JX_ERROR, JX_ERROR_UNREACHABLE,
                       "lost the engine, so the job's status is unknown: %s", cause);
}

static void report_exit(JxContainer *container)
{
    if (!container->running || !container->has_exit || container->exit_reported)
        return;
    container->exit_reported = true;
    container->events.exited(&container->exit, container->data);
}

static void on_memory_events(const JxReply *reply, void *data)
{
    JxContainer *container = data;
    container->exit.out_of_memory = !reply->error && strstr(reply->body->str, "\"oom\"");
    container->has_exit = true;
    report_exit(container);
}

/* The events outlast a container that the engine has removed; its state does not. */
static void ask_about_memory(JxContainer *container)
{
    g_autofree char *filters =
        g_strdup_printf("{\"container\":[\"%s\"],\"event\":[\"oom\"]}", container->id);
    gint64 now = g_get_real_time();
    g_autofree char *until =
        g_strdup_printf("%ld.%06ld000", (long)(now / G_USEC_PER_SEC), (long)(now % G_USEC_PER_SEC));
    g_autofree char *path = jx_url_path("/events?since=1&until=%s&filters=%s", until, filters);
    jx_engine_call(&container->wait, container->engine,
                   &(JxRequest){.path = path, .timeout_ms = EVENTS_MS}, on_memory_events,
                   container);
}

static void on_waited(const JxReply *reply, void *data)
{
    JxContainer *container = data;
    const json_t *status = jx_json_at(reply->json, "StatusCode");
    const char *fault =
        reply->error ? reply->error->message : jx_json_string(reply->json, "Error.Message");
    gint64 code = json_integer_value(status);
    if (fault && *fault)
        container->exit_error = loss_of(fault);
    else if (!json_is_integer(status) || code < 0 || code > 255)
        jx_fail(&container->exit_error, JX_ERROR_FAILED, "the engine gave no status for the job");
    container->exit = (JxContainerExit){.status = (int)code, .error = container->exit_error};

    bool limited = jx_json_integer(container->plan.request, "HostConfig.Memory") > 0;
    if (container->unready && container->exit_error) {
        fail(container, container->exit_error);
    } else if (!container->exit_error && (limited || code == JX_EXIT_SIGNAL + SIGKILL)) {
        ask_about_memory(container);
    } else {
        container->has_exit = true;
        report_exit(container);
    }
}

static void report_exit_later(void *data)
{
    report_exit(data);
}

static void on_started(const JxReply *reply, void *data)
{
    JxContainer *container = data;
    /* Without an answer it may be running, and is removed. */
    container->has_started |= reply->status != 0;
    container->changing = false;
    if (container->disposed) {
        retire(container);
        return;
    }
    if (reply->error) {
        g_autoptr(GError) error =
            reply->status ? jx_start_error(reply->error->message) : loss_of(reply->error->message);
        fail(container, error);
        return;
    }
    container->running = true;
    if (container->has_exit)
        jx_after(&container->timer, 0, report_exit_later, container);
    container->events.started(container->data);
}

static void one_more_ready(void *data)
{
    JxContainer *container = data;
    if (--container->unready)
        return;
    container->changing = true;
    post(&container->step, container, "start", on_started);
    /* Now, while we would only wait. */
    jx_docker_sweep(container->prepared->docker);
}

static void on_output(int stream, const char *bytes, size_t length, void *data)
{
    JxContainer *container = data;
    container->events.output(stream, bytes, length, container->data);
}

/* Some versions of Podman miss the next exit of a very short job. */
static void wait_anew(void *data)
{
    JxContainer *container = data;
    if (container->running && !container->exit.status && !container->has_exit)
        post(&container->wait, container, "wait", on_waited);
    else if (!container->running)
        jx_after(&container->timer, MISSED_EXIT_MS, wait_anew, container);
    else
        report_exit(container);
}

static void on_stream_closed(const GError *error, void *data)
{
    JxContainer *container = data;
    if (container->unready) {
        g_autoptr(GError) refusal = jx_start_error(error ? error->message : "the engine hung up");
        fail(container, refusal);
        return;
    }
    if (jx_engine_is_podman(container->engine) && !container->timer)
        jx_after(&container->timer, MISSED_EXIT_MS, wait_anew, container);
    container->events.output_ended(error, container->data);
}

/* Output and the exit can both be missed unless we listen before the start. */
static void listen_and_start(JxContainer *container)
{
    const JxContainerPlan *plan = &container->plan;
    container->unready = 1 + plan->attach + plan->wait;
    if (plan->attach) {
        JxAttachEvents events = {
            .connected = one_more_ready, .output = on_output, .closed = on_stream_closed};
        container->stream = jx_attach_open(container->engine, container->id,
                                           jx_json_true(plan->request, "OpenStdin"),
                                           jx_json_true(plan->request, "Tty"), &events, container);
    }
    if (plan->wait) {
        g_autofree char *path = path_of(container, "wait?condition=next-exit");
        jx_engine_stream(&container->wait, container->engine,
                         &(JxRequest){.method = "POST", .path = path},
                         &(JxCallEvents){.header = one_more_ready, .done = on_waited}, container);
    }
    one_more_ready(container);
}

static void on_supervisor_copied(const JxReply *reply, void *data)
{
    if (reply->error)
        fail(data, reply->error);
    else
        listen_and_start(data);
}

static void on_probed(const JxReply *reply, void *data)
{
    JxContainer *container = data;
    const JxPrepared *prepared = container->prepared;
    g_autoptr(GError) error = NULL;
    if (reply->status == 404 &&
        !jx_workspace_accept_missing(prepared->spec, prepared->landmark, &error))
        fail(container, error);
    else
        listen_and_start(container);
}

static void call_archive(JxContainer *container, JxRequest request, const char *inside,
                         JxReplied replied)
{
    g_autofree char *path = jx_url_path("/containers/%s/archive?path=%s", container->id, inside);
    request.path = path;
    jx_engine_call(&container->step, container->engine, &request, replied, container);
}

/* Files come first, since Podman looks for the program as soon as we attach. */
static void get_ready(JxContainer *container)
{
    const JxContainerPlan *plan = &container->plan;
    g_autofree char *probe = plan->check_workspace ? jx_prepared_probe(container->prepared) : NULL;
    JxRequest upload = {"PUT", .body = plan->supervisor, .content_type = "application/x-tar"};
    if (plan->supervisor)
        call_archive(container, upload, JX_SUPERVISOR_FOLDER, on_supervisor_copied);
    else if (probe)
        call_archive(container, (JxRequest){.method = "HEAD"}, probe, on_probed);
    else
        listen_and_start(container);
}

static void create(JxContainer *container);

static void on_name_freed(void *data)
{
    JxContainer *container = data;
    container->freeing_name = false;
    if (container->disposed)
        retire(container);
    else
        create(container);
}

static void on_refused(JxContainer *container, const GError *refusal)
{
    const JxSpec *spec = container->prepared->spec;
    /* Docker says so with 409, and Podman with 500. */
    if (spec->name && !container->has_freed_name && strstr(refusal->message, "already in use")) {
        const json_t *job = json_object_get(jx_json_at(spec->request, "Labels"), JX_LABEL_JOB);
        container->freeing_name = container->has_freed_name = true;
        jx_sweep_name(container->engine, spec->name, json_string_value(job), on_name_freed,
                      container);
        return;
    }
    g_autoptr(GError) error = NULL;
    bool lacks_workspace = spec->workspace_source && strstr(refusal->message, "does not exist") &&
                           g_str_has_suffix(refusal->message, spec->workspace_source);
    if (!lacks_workspace || jx_workspace_accept_missing(spec, ".", &error))
        error = g_error_copy(refusal);
    fail(container, error);
}

static bool adopt(JxContainer *container, GError **error)
{
    const char *id = container->id;
    const char *cidfile = container->prepared->spec->cidfile;
    if (!id)
        return jx_fail(error, JX_ERROR_FAILED, "the engine gave no id for the new container");
    return (!cidfile || jx_replace_file(cidfile, id, strlen(id), error)) &&
           (!container->plan.guard || jx_custody_guard(container->prepared, id, error));
}

static void on_created(const JxReply *reply, void *data)
{
    JxContainer *container = data;
    container->changing = false;
    container->id = g_strdup(jx_json_string(reply->json, "Id"));
    g_autoptr(GError) error = NULL;
    if (container->disposed) {
        retire(container);
    } else if (reply->error) {
        on_refused(container, reply->error);
    } else if (!adopt(container, &error)) {
        fail(container, error);
    } else {
        get_ready(container);
        g_auto(GStrv) warnings = jx_json_to_strv(jx_json_at(reply->json, "Warnings"));
        for (char **warning = warnings; *warning && !container->disposed; warning++)
            container->events.notice(*warning, container->data);
    }
}

static void create(JxContainer *container)
{
    const JxSpec *spec = container->prepared->spec;
    container->changing = true;
    jx_engine_create(&container->step, container->engine, container->plan.request, spec->name,
                     spec->platform, on_created, container);
}

JxContainer *jx_container_start(JxPrepared *prepared, const JxContainerPlan *plan,
                                const JxContainerEvents *events, void *data)
{
    JxContainer *container = g_new(JxContainer, 1);
    *container = (JxContainer){prepared, prepared->docker->engine, *plan, *events, data};
    json_incref((json_t *)plan->request);
    if (plan->supervisor)
        g_bytes_ref(plan->supervisor);
    create(container);
    return container;
}

const char *jx_container_id(const JxContainer *container)
{
    return container->id;
}

bool jx_container_is_starting(const JxContainer *container)
{
    return container->changing && container->id;
}

void jx_container_note_running(JxContainer *container)
{
    container->has_started = true;
}

JxAttach *jx_container_stream(const JxContainer *container)
{
    return container->stream;
}

void jx_container_signal(JxContainer *container, int number)
{
    g_autofree char *action = g_strdup_printf("kill?signal=%d", number);
    post(NULL, container, action, NULL);
}

void jx_container_resize(JxContainer *container, JxWindow window)
{
    jx_resizer_send(&container->resizer, container->engine, JX_RESIZE_CONTAINER, container->id,
                    window);
}
