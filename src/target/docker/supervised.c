#include "target/docker/supervised.h"

#include "base/files.h"
#include "base/scratch.h"
#include "base/text.h"
#include "base/tree.h"
#include "sandbox/targets.h"
#include "session/socket.h"
#include "session/supervisor.h"
#include "spec/image_config.h"
#include "target/docker/binds.h"
#include "target/docker/container.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>

enum {
    EXIT_WAIT_MS = 10000, /* for a container to stop once its session has broken */
    LONGEST_STDERR = 1000,
};

typedef enum {
    CONNECTING,
    EXITED_UNCONNECTED,
    CONNECTED,
    AWAITING_EXIT, /* while closing */
    CLOSED,
} State;

struct JxSupervised {
    JxEngine *engine;
    JxSandbox *sandbox;
    State state;
    JxContainer *container;
    JxSession *session;
    JxSource *timer;

    /* All NULL when the supervisor speaks over the attach stream. */
    char *folder, *source; /* as we know it, and as the engine does */
    JxResource *folder_resource;
    JxSource *accepting;
    int listener;

    GString *stderr_text;
    const JxContainerExit *exit; /* the container's, once it is known */
    GError *start_error;         /* after which the supervisor was there all the same */
    JxDone connected;
    JxSupervisedClosed closed;
    void *data;
};

static void remove_folder(JxSupervised *self)
{
    jx_source_clear(&self->accepting);
    jx_close(&self->listener);
    if (self->folder)
        jx_remove_tree(self->folder, NULL);
    jx_record_drop(self->sandbox->request.record, g_steal_pointer(&self->folder_resource));
}

JxSupervised *jx_supervised_new(JxEngine *engine, JxSandbox *sandbox, bool offers_socket,
                                const json_t *own_mounts)
{
    JxSupervised *self = g_new(JxSupervised, 1);
    *self = (JxSupervised){engine, sandbox, .listener = -1, .stderr_text = g_string_new(NULL)};
    self->folder =
        offers_socket && jx_engine_socket(engine) ? jx_scratch_folder("init", NULL) : NULL;
    self->source = self->folder ? jx_translate_path(own_mounts, self->folder) : NULL;
    self->listener = self->source ? jx_supervisor_listen(self->folder, NULL) : -1;
    if (self->listener < 0) {
        remove_folder(self);
        g_clear_pointer(&self->folder, g_free);
        g_clear_pointer(&self->source, g_free);
    }
    return self;
}

void jx_supervised_change_request(const JxSupervised *self, json_t *request, bool is_kept)
{
    const JxSandbox *sandbox = self->sandbox;
    /* The command is there for `docker ps` to show, unless it might hold a secret. */
    bool shows = sandbox->request.use == JX_USE_JOB && !sandbox->request.has_secrets;
    g_auto(GStrv) command = shows ? jx_image_command(sandbox->image, request) : NULL;
    jx_json_set(request, "Entrypoint",
                json_pack("[ss]", JX_SUPERVISOR_FOLDER "/" JX_SUPERVISOR_NAME,
                          self->source ? JX_MODE_SOCKET : JX_MODE_STDIO));
    jx_json_set(request, "Cmd", jx_json_from_strv((const char *const *)command));
    jx_json_set(request, "Tty", json_false());
    for (const char *const *key = (const char *[]){"OpenStdin", "AttachStdin", "StdinOnce", NULL};
         *key; key++)
        jx_json_set(request, *key, json_boolean(!self->source));
    jx_json_set(request, "HostConfig.Init", json_false());
    jx_json_set(request, "HostConfig.AutoRemove", json_boolean(!is_kept));
    jx_json_set(request, "HostConfig.LogConfig", json_pack("{ss}", "Type", "none"));
    /* The engine's own check would lack the secrets: see target/docker/health.h. */
    if (sandbox->request.use == JX_USE_SERVICE)
        jx_json_set(request, "Healthcheck", json_pack("{s[s]}", "Test", "NONE"));
    /* A volume, because the archive endpoint refuses a read-only root. */
    json_t *mount = self->source ? json_pack("{ss so sb}", "Type", "bind", "Source",
                                             jx_json_text(self->source), "ReadOnly", true)
                                 : json_pack("{ss}", "Type", "volume");
    jx_json_set(mount, "Target", json_string(JX_SUPERVISOR_FOLDER));
    jx_json_append(request, "HostConfig.Mounts", mount);
}

bool jx_supervised_blames_socket(const JxSupervised *self, const GError *error)
{
    return self->folder && (self->state == EXITED_UNCONNECTED ||
                            strstr(error->message, strrchr(self->folder, '/')) ||
                            strstr(error->message, JX_SUPERVISOR_FOLDER));
}

/* Connecting */

static void on_greeted(const JxHelloMessage *hello, void *data)
{
    JxSupervised *self = data;
    /* Without a greeting, the container's exit follows. */
    if (!hello || self->state != CONNECTING)
        return;
    self->state = CONNECTED;
    self->sandbox->session = self->session;
    self->connected(NULL, self->data);
}

static void set_up(JxSupervised *self)
{
    const JxSandbox *sandbox = self->sandbox;
    const JxSpec *spec = sandbox->request.spec;
    JxSetupMessage setup = {
        .trust_workspace = jx_json_true(sandbox->settings, "HostConfig.AutoRemove"),
        .seal = (guint64)g_random_int() << 32 | g_random_int(),
        .stop = {jx_image_stop_signal(sandbox->image, spec->request),
                 .grace_ms = spec->stop_timeout_ms},
        .beat_ms = sandbox->request.beat_ms,
    };
    jx_session_set_up(self->session, setup, spec->workspace_target, on_greeted, self);
}

static void on_connection(void *data)
{
    JxSupervised *self = data;
    int fd = accept4(self->listener, NULL, NULL, SOCK_CLOEXEC);
    g_autoptr(GError) error = NULL;
    if (fd < 0)
        jx_fail_errno(&error, "cannot accept the supervisor's connection");
    /* The job itself finds the socket closed. */
    jx_source_clear(&self->accepting);
    jx_close(&self->listener);
    if (error) {
        self->connected(error, self->data);
        return;
    }
    self->session = jx_session_on_socket(fd);
    set_up(self);
}

static void send_over_stream(const void *bytes, size_t length, const int *fds, size_t fd_count,
                             void *data)
{
    const JxSupervised *self = data;
    jx_attach_write(jx_container_stream(self->container), bytes, length);
}

static void end_stream(void *data)
{
    const JxSupervised *self = data;
    if (jx_container_stream(self->container))
        jx_attach_close_input(jx_container_stream(self->container));
}

static void on_output(int stream, const char *bytes, size_t length, void *data)
{
    JxSupervised *self = data;
    if (stream == JX_STDOUT && self->session)
        jx_session_receive(self->session, bytes, length);
    else if (self->stderr_text->len < LONGEST_STDERR)
        g_string_append_len(self->stderr_text, bytes, (gssize)MIN(length, LONGEST_STDERR));
}

static void on_output_ended(const GError *error, void *data)
{
    JxSupervised *self = data;
    if (self->session)
        jx_session_break(self->session, error ? error->message : "the supervisor was killed");
}

static void report_closed(void *data);

static void on_exited(const JxContainerExit *exit, void *data)
{
    JxSupervised *self = data;
    self->exit = exit;
    if (exit->error && self->session)
        jx_session_break(self->session, exit->error->message);
    if (self->state == AWAITING_EXIT) {
        report_closed(self);
    } else if (self->state == CONNECTING) {
        g_autofree char *said = jx_printable(self->stderr_text->str);
        g_autoptr(GError) error = NULL;
        if (strcasestr(said, "argument list too long"))
            jx_fail(&error, JX_ERROR_INVALID,
                    "the job's variables are together more than Linux can pass to a program "
                    "(usually 2 MiB); mount the large ones as files");
        else
            jx_fail(&error, JX_ERROR_FAILED,
                    "the container ended with code %d before the job began (--init=false runs it "
                    "without the supervisor)%s%s",
                    exit->status, *said ? ": " : "", said);
        self->state = exit->error ? CLOSED : EXITED_UNCONNECTED;
        self->connected(exit->error ? exit->error : error, self->data);
    }
}

static void on_started(const GError *error, void *data)
{
    JxSupervised *self = data;
    if (error && self->state == CONNECTING) {
        self->connected(error, self->data);
    } else if (error) {
        self->start_error = g_error_copy(error);
        jx_session_break(self->session, error->message);
    } else if (!self->folder) {
        self->session = jx_session_new(
            &(JxCarrier){.send = send_over_stream, .free = end_stream, .data = self});
        set_up(self);
    }
}

static void on_ready(const GError *error, void *data)
{
    JxSupervised *self = data;
    if (error)
        self->connected(error, self->data);
    else
        jx_container_start(self->container);
}

void jx_supervised_start(JxSupervised *self, JxDone connected, void *data)
{
    static const JxContainerEvents events = {on_ready, on_started, on_exited, on_output,
                                             on_output_ended};
    JxSandbox *sandbox = self->sandbox;
    self->connected = connected;
    self->data = data;
    g_autoptr(GBytes) archive = self->folder ? NULL : jx_supervisor_archive();
    if (self->folder) {
        self->folder_resource =
            jx_record_folder(sandbox->request.record, sandbox->number, self->folder);
        jx_when_readable(&self->accepting, self->listener, on_connection, self);
    }
    JxContainerPlan plan = {sandbox->settings, archive, .attach = !self->folder, .wait = true};
    self->container = jx_container_listen(self->engine, sandbox->id, &plan, &events, self);
}

/* Closing */

static void report_closed(void *data)
{
    JxSupervised *self = data;
    const JxContainerExit *exit = self->exit;
    g_autoptr(GError) error =
        exit && exit->error ? g_error_copy(exit->error) : g_steal_pointer(&self->start_error);
    JxProcessEnd end = {JX_EXIT_FAILURE, .failure = error ? error->message : NULL, .lost = true};
    /* The job went down with its supervisor. Any other status is not the job's. */
    bool was_killed = !error && exit && exit->status == JX_EXIT_SIGNAL + SIGKILL;
    if (was_killed)
        end = (JxProcessEnd){exit->status, SIGKILL, exit->out_of_memory};

    const JxClosedMessage *last = self->session ? jx_session_closed_message(self->session) : NULL;
    JxClosedMessage message = last ? *last : (JxClosedMessage){0};
    JxSupervisedEnd result = {last ? &message : NULL, error || was_killed ? &end : NULL,
                              self->session && jx_session_is_frozen(self->session)};
    self->state = CLOSED;
    self->sandbox->session = NULL;
    jx_source_clear(&self->timer);
    g_clear_pointer(&self->session, jx_session_free);
    jx_container_hang_up(self->container);
    remove_folder(self);
    self->closed(&result, self->data);
}

static void on_session_closed(void *data)
{
    JxSupervised *self = data;
    /* With no last message, only the engine can say what became of the job. */
    bool is_known = jx_session_closed_message(self->session) || self->exit || self->start_error ||
                    jx_session_is_frozen(self->session);
    self->state = AWAITING_EXIT;
    if (is_known)
        report_closed(self);
    else
        jx_after(&self->timer, EXIT_WAIT_MS, report_closed, self);
}

void jx_supervised_close(JxSupervised *self, const GByteArray *folders, JxSupervisedClosed closed,
                         void *data)
{
    self->closed = closed;
    self->data = data;
    if (self->state == CONNECTED) {
        jx_session_close(self->session, folders, on_session_closed, self);
        return;
    }
    self->state = CLOSED;
    jx_source_clear(&self->accepting);
    g_clear_pointer(&self->session, jx_session_free);
    jx_container_hang_up(self->container);
    jx_after(&self->timer, 0, report_closed, self);
}

void jx_supervised_free(JxSupervised *self)
{
    if (!self)
        return;
    jx_container_free(self->container);
    g_string_free(self->stderr_text, TRUE);
    g_free(self->folder);
    g_free(self->source);
    g_free(self);
}
