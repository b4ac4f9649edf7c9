#include "job/supervised.h"

#include "base/files.h"
#include "base/scratch.h"
#include "base/text.h"
#include "job/custody.h"
#include "job/image.h"
#include "job/paths.h"
#include "job/sweep.h"
#include "job/workspace.h"

#include <string.h>
#include <sys/socket.h>

enum {
    EXIT_PATIENCE_MS = 10000, /* for a container to stop once its supervisor has */
    LONGEST_COMPLAINT = 1000,
};

struct JxSupervised {
    JxPrepared *prepared;
    JxPurpose purpose;
    bool kept;
    JxSupervisedEvents events;
    void *data;

    JxContainer *container;
    char *id;
    char *folder; /* the supervisor and its socket; NULL when it speaks over the attach stream */
    int listener;
    JxSource *accepting, *timer;
    JxSession *session;
    GString *complaint; /* what the container wrote to stderr */
    bool has_answered, has_greeted, given_up;

    bool has_exited;
    JxContainerExit exit;
    GError *exit_error;

    bool thorough, awaits_exit, changes_way;
    JxSupervisedClosed closed;
    void *closed_data;
};

static void start_container(JxSupervised *self);

static void disconnect(JxSupervised *self)
{
    jx_source_clear(&self->accepting);
    jx_source_clear(&self->timer);
    jx_close(&self->listener);
    if (self->folder)
        jx_remove_tree(self->folder, NULL);
    g_clear_pointer(&self->folder, g_free);
    g_clear_pointer(&self->session, jx_session_free);
}

static void on_notice(const char *text, void *data)
{
    const JxSupervised *self = data;
    if (self->events.notice)
        self->events.notice(text, self->events.notice_data);
}

/* Closing */

static const JxClosedMessage *farewell_of(const JxSupervised *self)
{
    return self->session ? jx_session_farewell(self->session) : NULL;
}

static bool has_ended_cleanly(const JxSupervised *self)
{
    return farewell_of(self) && !farewell_of(self)->survivors;
}

static bool has_files_left(const JxSupervised *self)
{
    return self->prepared->gives_back && self->has_greeted &&
           (!has_ended_cleanly(self) || farewell_of(self)->files_left);
}

static void finish(const char *failure, void *data)
{
    JxSupervised *self = data;
    if (failure)
        on_notice(failure, self);
    JxSupervisedEnd end = {self->has_exited ? &self->exit : NULL, has_files_left(self)};
    disconnect(self);
    jx_prepared_free(self->prepared);
    self->closed(&end, self->closed_data);
    g_string_free(self->complaint, TRUE);
    g_clear_error(&self->exit_error);
    g_free(self->id);
    g_free(self);
}

static void on_disposed(void *data)
{
    JxSupervised *self = data;
    if (has_files_left(self) && self->purpose != JX_FOR_GIVING_BACK && !self->exit_error)
        jx_custody_give_back(self->prepared->docker, self->prepared, finish, self);
    else
        finish(NULL, self);
}

static void dispose(void *data)
{
    JxSupervised *self = data;
    JxDocker *docker = self->prepared->docker;
    self->awaits_exit = false;
    jx_source_clear(&self->timer);
    if (self->session)
        jx_session_break(self->session, "the container is being removed");

    JxRetirement how = {.patience_ms = EXIT_PATIENCE_MS, .remove = !self->kept};
    if (!has_ended_cleanly(self)) {
        how.stop = self->kept;
        /* If it is only the engine that we lost, the supervisor is stopping the job in peace. */
        how.patience_ms = self->exit_error ? self->prepared->spec->stop_timeout_ms + 1000 : 0;
    } else if (!self->thorough && !jx_supervised_is_noticeable(self->prepared->spec) &&
               !self->kept) {
        if (!docker->hurried)
            jx_retire(docker->engine, self->id, how, jx_docker_chore_done, jx_docker_chore(docker));
        /* A lease lasts until the container has stopped. */
        how = (JxRetirement){.patience_ms = self->prepared->has_lease ? EXIT_PATIENCE_MS : 0};
    }
    jx_container_dispose(g_steal_pointer(&self->container), how, on_disposed, self);
}

static void on_session_closed(void *data)
{
    JxSupervised *self = data;
    /* With no farewell, only the engine can say what became of the job. */
    self->awaits_exit = !farewell_of(self) && !self->has_exited && !self->given_up;
    if (self->awaits_exit)
        jx_after(&self->timer, EXIT_PATIENCE_MS, dispose, self);
    else
        dispose(self);
}

void jx_supervised_close(JxSupervised *self, bool thorough, JxSupervisedClosed closed, void *data)
{
    self->thorough = thorough;
    self->closed = closed;
    self->closed_data = data;
    self->has_answered = true;
    jx_source_clear(&self->accepting);
    if (self->has_greeted)
        jx_session_close(self->session, on_session_closed, self);
    else if (!self->changes_way)
        dispose(self);
}

void jx_supervised_give_up(JxSupervised *self)
{
    self->given_up = true;
    jx_session_break(self->session, "the container no longer answers");
}

/* Opening */

static void answer(JxSupervised *self, const GError *error)
{
    if (self->has_answered)
        return;
    self->has_answered = true;
    self->events.ready(error ? NULL : self->session, error, self->data);
}

static void on_greeted(const JxHelloMessage *hello, void *data)
{
    JxSupervised *self = data;
    const JxPrepared *prepared = self->prepared;
    /* Without one, the container's exit follows. */
    if (!hello || self->closed)
        return;
    self->has_greeted = true;
    jx_container_note_running(self->container);
    g_autoptr(GError) error = NULL;
    if (hello->probe_missing && prepared->landmark)
        jx_workspace_accept_missing(prepared->spec, prepared->landmark, &error);
    answer(self, error);
}

static void set_up(JxSupervised *self)
{
    const JxPrepared *prepared = self->prepared;
    const JxSpec *spec = prepared->spec;
    g_autofree char *probe = jx_prepared_probe(prepared);
    g_autofree const char **secrets = g_new0(const char *, spec->secrets->len + 1);
    for (guint i = 0; i < spec->secrets->len; i++)
        secrets[i] = spec->secrets->pdata[i];
    JxSetup setup = {
        .message = {.ownership = prepared->ownership,
                    .stop_timeout_ms = spec->stop_timeout_ms,
                    .stop_signal = jx_image_stop_signal(prepared->image, prepared->request),
                    .give_back = prepared->gives_back,
                    .trust_workspace = !self->kept,
                    .seal = g_random_int()},
        .workspace = spec->workspace_target,
        .second_target = spec->second_target,
        .probe = probe,
        .env = secrets,
    };
    self->id = g_strdup(jx_container_id(self->container));
    jx_session_set_up(self->session, &setup, on_greeted, self);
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
        answer(self, error);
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
    JxAttach *stream = self->container ? jx_container_stream(self->container) : NULL;
    if (stream)
        jx_attach_close_input(stream);
}

static void on_started(void *data)
{
    JxSupervised *self = data;
    if (self->folder)
        return;
    self->session =
        jx_session_new(&(JxCarrier){.send = send_over_stream, .free = end_stream, .data = self});
    set_up(self);
}

static void on_output(int stream, const char *bytes, size_t length, void *data)
{
    JxSupervised *self = data;
    if (stream == JX_STDOUT && self->session)
        jx_session_receive(self->session, bytes, length);
    else if (self->complaint->len < LONGEST_COMPLAINT)
        g_string_append_len(self->complaint, bytes, (gssize)MIN(length, LONGEST_COMPLAINT));
}

static void on_output_ended(const GError *error, void *data)
{
    JxSupervised *self = data;
    if (self->session)
        jx_session_break(self->session, error ? error->message : "the supervisor was killed");
}

static void on_first_try_disposed(void *data)
{
    JxSupervised *self = data;
    self->changes_way = false;
    disconnect(self);
    g_clear_pointer(&self->id, g_free);
    if (self->closed)
        finish(NULL, self);
    else
        start_container(self);
}

/* The engine is on another machine, or the runtime (gVisor, Kata, SELinux) bars the socket. */
static void change_to_stream(JxSupervised *self)
{
    self->prepared->docker->lacks_our_files = true;
    self->changes_way = true;
    jx_container_dispose(g_steal_pointer(&self->container), (JxRetirement){.remove = true},
                         on_first_try_disposed, self);
}

static void on_exited(const JxContainerExit *exit, void *data)
{
    JxSupervised *self = data;
    if (!self->has_greeted && self->folder && !exit->error) {
        change_to_stream(self);
        return;
    }
    self->has_exited = true;
    self->exit = *exit;
    self->exit.error = self->exit_error = exit->error ? g_error_copy(exit->error) : NULL;
    if (exit->error && self->session)
        jx_session_break(self->session, exit->error->message);

    if (self->awaits_exit) {
        dispose(self);
    } else if (!self->has_greeted) {
        g_autofree char *complaint = jx_printable(self->complaint->str);
        g_autoptr(GError) error = NULL;
        jx_fail(&error, JX_ERROR_FAILED,
                "the container ended with code %d before the job began (--init=false runs it "
                "without the supervisor)%s%s",
                exit->status, *complaint ? ": " : "", complaint);
        answer(self, exit->error ? exit->error : error);
    }
}

static void on_failed(const GError *error, void *data)
{
    JxSupervised *self = data;
    bool about_our_folder = self->folder && (strstr(error->message, strrchr(self->folder, '/')) ||
                                             strstr(error->message, JX_SUPERVISOR_FOLDER));
    if (self->has_greeted)
        on_exited(&(JxContainerExit){.error = error}, self);
    else if (about_our_folder)
        change_to_stream(self);
    else
        answer(self, error);
}

/* Gives the folder's path as the engine knows it, or NULL if the socket is not worth a try. */
static char *offer_socket(JxSupervised *self)
{
    const JxPrepared *prepared = self->prepared;
    /* A kept container would outlive the folder, and `docker cp` would fail for want of it. */
    if (self->kept || prepared->docker->lacks_our_files ||
        !jx_engine_socket(prepared->docker->engine))
        return NULL;
    self->folder = jx_scratch_folder("init", NULL);
    g_autofree char *source =
        self->folder ? jx_translate_path(prepared->own_mounts, self->folder) : NULL;
    self->listener = source ? jx_supervisor_listen(self->folder, NULL) : -1;
    if (self->listener < 0) {
        disconnect(self);
        return NULL;
    }
    jx_when_readable(&self->accepting, self->listener, on_connection, self);
    return g_steal_pointer(&source);
}

/* Whether the supervisor is sure to have the right to change a file's owner. */
static bool will_be_root(const JxPrepared *prepared)
{
    return prepared->ownership.job_uid == 0 &&
           !json_array_size(jx_json_at(prepared->request, "HostConfig.CapDrop"));
}

static void start_container(JxSupervised *self)
{
    const JxPrepared *prepared = self->prepared;
    g_autofree char *source = offer_socket(self);
    json_auto_t *request = jx_supervised_request(prepared, self->purpose, source);
    g_autoptr(GBytes) archive = source ? NULL : jx_supervisor_archive();
    JxContainerPlan plan = {
        .request = request,
        .supervisor = archive,
        .attach = !source,
        .wait = true,
        .guard = prepared->has_lease || (prepared->gives_back && !will_be_root(prepared) &&
                                         self->purpose != JX_FOR_GIVING_BACK),
    };
    JxContainerEvents events = {on_notice, on_started, on_failed,
                                on_exited, on_output,  on_output_ended};
    self->container = jx_container_start(self->prepared, &plan, &events, self);
}

JxSupervised *jx_supervised_start(JxPrepared *prepared, JxPurpose purpose,
                                  const JxSupervisedEvents *events, void *data)
{
    JxSupervised *self = g_new(JxSupervised, 1);
    *self = (JxSupervised){
        .prepared = prepared,
        .purpose = purpose,
        .kept = jx_supervised_is_kept(prepared->spec, purpose),
        .events = *events,
        .data = data,
        .listener = -1,
        .complaint = g_string_new(NULL),
    };
    jx_prepared_label(prepared, JX_KIND_SUPERVISED, self->kept);
    start_container(self);
    return self;
}

const JxPrepared *jx_supervised_prepared(const JxSupervised *self)
{
    return self->prepared;
}

const char *jx_supervised_id(const JxSupervised *self)
{
    return self->id;
}
