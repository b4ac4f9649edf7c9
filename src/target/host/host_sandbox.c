#include "target/host/host_sandbox.h"

#include "base/files.h"
#include "base/owner.h"
#include "base/program.h"
#include "base/text.h"
#include "record/command_record.h"
#include "sandbox/scope.h"
#include "sandbox/targets.h"
#include "session/socket.h"
#include "session/supervisor.h"
#include "spec/finish.h"
#include "spec/image_config.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define TAG_VARIABLE "JOBEXEC_SUPERVISOR"

enum {
    STEP_GRACE_MS = 2500, /* what GitHub's runner leaves between SIGTERM and SIGKILL */
    RESERVER_POLL_MS = 1000,
    PROGRAM_FD = JX_HOST_INPUT_FD + 1, /* the supervisor is run from it, and then closes it */
};

typedef struct {
    JxSandbox *sandbox;
    const JxSpec *spec; /* or NULL */
    char *scope;
    json_t *scope_variables;
    JxLock *mark; /* see jx_pipeline_job_mark() */
    int *program;
    void *socket; /* see JxJobSockets */
    JxLease *lease;
    bool is_waiting, is_started;
    char **variables;
    JxSource *next, *poll;

    /* A reservation's only process. */
    JxProcessEvents events;
    void *events_data;
} HostSandbox;

static bool is_reservation(const HostSandbox *self)
{
    return self->spec && self->spec->detach;
}

static bool is_job(const HostSandbox *self)
{
    return self->sandbox->request.use == JX_USE_JOB && !is_reservation(self);
}

/* The supervisor */

/* Gives its process id; or 0, with errno set. */
static pid_t spawn_supervisor(const HostSandbox *self, int connection, const char *tag)
{
    const int *own_lock = self->sandbox->request.lock;
    int lock = own_lock ? *own_lock : (self->lease ? jx_lease_descriptor(self->lease) : -1);
    const int descriptors[] = {
        [STDIN_FILENO] = connection,
        [STDOUT_FILENO] = STDOUT_FILENO,
        [STDERR_FILENO] = STDERR_FILENO,
        [JX_HOST_LOCK_FD] = lock,
        [JX_HOST_INPUT_FD] = self->spec && self->spec->inherits_input ? STDIN_FILENO : -1,
        [PROGRAM_FD] = *self->program,
    };
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", PROGRAM_FD);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), TAG_VARIABLE, tag, TRUE);
    /* A SIGKILL of our whole group must leave the supervisor alive, to stop the job. */
    return jx_program_launch(&(JxLaunch){path, (char *[]){JX_SUPERVISOR_NAME, JX_MODE_HOST, NULL},
                                         environment, descriptors, G_N_ELEMENTS(descriptors),
                                         .is_detached = true});
}

static bool start_supervisor(HostSandbox *self, GError **error)
{
    JxSandbox *sandbox = self->sandbox;
    if (*self->program < 0) {
        *self->program = memfd_create(JX_SUPERVISOR_NAME, MFD_CLOEXEC);
        if (!jx_supervisor_write(*self->program, error)) {
            jx_close(self->program);
            return false;
        }
    }
    int ends[2] = {-1, -1};
    pid_t pid = 0;
    g_autofree char *tag = jx_random_hex(32);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0)
        pid = spawn_supervisor(self, ends[1], tag);
    jx_close(&ends[1]);
    if (!pid) {
        jx_close(&ends[0]);
        return jx_fail_errno(error, "cannot start the supervisor");
    }

    JxStopMessage stop = {SIGTERM, .grace_ms = STEP_GRACE_MS};
    if (is_job(self))
        stop = (JxStopMessage){jx_image_stop_signal(NULL, self->spec->request),
                               .grace_ms = self->spec->stop_timeout_ms};
    self->mark = jx_pipeline_job_mark(pid, self->scope);
    g_autofree char *name = jx_owner_of(pid);
    jx_sandbox_record(sandbox, JX_RESOURCE_PROCESSES,
                      json_pack("{ss ss+ si sI sb}", JX_DETAIL_SUPERVISOR, name, JX_DETAIL_TAG,
                                TAG_VARIABLE "=", tag, "pid", pid, "grace",
                                (json_int_t)stop.grace_ms, JX_DETAIL_STARTED, true),
                      -1);
    sandbox->session = jx_session_on_socket(ends[0]);
    jx_session_set_up(sandbox->session,
                      (JxSetupMessage){.stop = stop, .open_files = sandbox->request.open_files},
                      NULL, NULL, NULL);
    return true;
}

/* Opening */

static char **list_variables(const HostSandbox *self)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) given =
        jx_json_to_strv(is_job(self) ? jx_json_at(self->spec->request, "Env") : NULL);
    g_strv_builder_addv(builder, (const char **)given);
    const char *name;
    json_t *value;
    json_object_foreach(self->scope_variables, name, value) {
        g_autofree char *entry = g_strconcat(name, "=", json_string_value(value), NULL);
        g_strv_builder_add(builder, entry);
    }
    if (self->lease) {
        g_auto(GStrv) of_cards = jx_lease_variables(self->lease);
        g_strv_builder_addv(builder, (const char **)of_cards);
    }
    return g_strv_builder_end(builder);
}

/* Fails the sandbox if it is a reservation for a process that has ended. */
static bool check_reserver(const HostSandbox *self)
{
    if (!self->spec || !self->spec->reserved_while || jx_owner_pid(self->spec->reserved_while))
        return true;
    g_autoptr(GError) error = NULL;
    jx_fail(&error, JX_ERROR_FAILED, "--while: the process has ended, so no card is reserved");
    jx_sandbox_opened(self->sandbox, error);
    return false;
}

static void poll_reserver(void *data)
{
    HostSandbox *self = data;
    if (self->sandbox->state == JX_SANDBOX_OPENING && check_reserver(self))
        jx_after(&self->poll, RESERVER_POLL_MS, poll_reserver, self);
}

static void start_if_ready(void *data)
{
    HostSandbox *self = data;
    JxSandbox *sandbox = self->sandbox;
    if (self->is_started || (self->lease && !sandbox->devices) || sandbox->is_held ||
        sandbox->state != JX_SANDBOX_OPENING || !check_reserver(self))
        return;
    self->is_started = true;
    g_autoptr(GError) error = NULL;
    /* The record is empty until now, so a job that waits has no keeper to take up memory. */
    if (is_job(self) &&
        !jx_hand_down_scope(sandbox->request.record, self->scope_variables, &error)) {
        jx_sandbox_opened(sandbox, error);
        return;
    }
    const JxJobSockets *sockets = &sandbox->targets->job_sockets;
    if (sockets->open && (is_job(self) || (sandbox->request.use == JX_USE_MANY && !self->spec)))
        self->socket = sockets->open(sockets->self, sandbox, self->scope_variables);
    self->variables = list_variables(self);
    sandbox->variables = (const char *const *)self->variables;
    sandbox->folder = is_job(self) ? jx_json_string(self->spec->request, "WorkingDir") : NULL;
    if (!is_reservation(self))
        start_supervisor(self, &error);
    jx_sandbox_opened(sandbox, error);
}

static void on_notice(const char *text, void *data)
{
    jx_sandbox_notice(((HostSandbox *)data)->sandbox, text);
}

static void on_queued(const char *text, void *data)
{
    HostSandbox *self = data;
    if (!self->is_waiting)
        self->sandbox->observer.phase(JX_PHASE_WAITING, self->sandbox->data);
    self->is_waiting = true;
    on_notice(text, self);
}

static void on_cards(const GError *error, void *data)
{
    HostSandbox *self = data;
    JxSandbox *sandbox = self->sandbox;
    if (error) {
        g_autoptr(GError) failure = jx_error_of_lease(error);
        jx_sandbox_opened(sandbox, failure);
        return;
    }
    jx_sandbox_take_lease(sandbox, self->lease);
    jx_after(&self->next, 0, start_if_ready, self);
    if (self->is_waiting)
        sandbox->observer.phase(JX_PHASE_PREPARING, sandbox->data);
    sandbox->observer.devices(sandbox->devices, sandbox->data);
}

/* A reservation */

static void hand_over(void *data)
{
    const HostSandbox *self = data;
    const JxSpec *spec = self->spec;
    json_t *details = json_pack("{sb}", JX_DETAIL_DETACHED, true);
    if (spec->reserved_while)
        json_object_set_new(details, JX_DETAIL_WHILE, json_string(spec->reserved_while));
    else
        json_object_set_new(details, JX_DETAIL_UNTIL, json_integer(jx_now() + spec->reserved_ms));
    int lock = -1;
    g_autofree char *summary = jx_command_record_hand_over(self->sandbox->targets->command, &lock);
    json_object_set_new(details, JX_DETAIL_SUMMARY, json_string(summary));
    jx_sandbox_record(self->sandbox, JX_RESOURCE_PROCESSES, details, lock);

    for (char **variable = self->variables; *variable; variable++) {
        g_autofree char *line = g_strconcat(*variable, "\n", NULL);
        self->events.output(JX_STDOUT, line, strlen(line), self->events_data);
    }
    self->events.ended(&(JxProcessEnd){0}, self->events_data);
}

static JxSandboxProcess reserve(void *data, const JxSpawn *spawn, const JxProcessEvents *events,
                                void *events_data)
{
    static const struct JxSandboxProcessOps ends_at_once;
    HostSandbox *self = data;
    self->events = *events;
    self->events_data = events_data;
    jx_after(&self->next, 0, hand_over, self);
    return (JxSandboxProcess){&ends_at_once};
}

/* Closing */

static void on_scope_undone(void *data)
{
    JxSandbox *sandbox = ((HostSandbox *)data)->sandbox;
    jx_sandbox_undo(sandbox, jx_record_is_detached(sandbox->request.record) ? 0 : JX_ALL_KINDS,
                    NULL);
}

static void on_session_closed(void *data)
{
    HostSandbox *self = data;
    JxSandbox *sandbox = self->sandbox;
    g_clear_pointer(&sandbox->session, jx_session_free);
    /* Containers that its processes have started may be on its cards. */
    if (self->socket)
        sandbox->targets->job_sockets.close(g_steal_pointer(&self->socket), on_session_closed,
                                            self);
    else if (is_job(self) || self->lease)
        jx_undo(sandbox->targets, sandbox->request.record,
                &(JxUndo){0, JX_KIND(JX_RESOURCE_SCOPE), on_notice, on_scope_undone}, self);
    else
        on_scope_undone(self);
}

static void close_sandbox(void *data)
{
    HostSandbox *self = data;
    jx_source_clear(&self->next);
    jx_source_clear(&self->poll);
    if (!self->sandbox->devices)
        g_clear_pointer(&self->lease, jx_lease_free);
    if (self->sandbox->session)
        jx_session_close(self->sandbox->session, NULL, on_session_closed, self);
    else
        on_session_closed(self);
}

static void free_sandbox(void *data)
{
    g_autofree HostSandbox *self = data;
    jx_lease_free(self->lease);
    jx_lock_free(self->mark);
    g_free(self->scope);
    json_decref(self->scope_variables);
    g_strfreev(self->variables);
}

void jx_host_sandbox_open(JxLeases *leases, int *program, JxSandbox *sandbox)
{
    static const JxSandboxOps ops = {
        .resume = start_if_ready, .run = reserve, .close = close_sandbox, .free = free_sandbox};
    HostSandbox *self = g_new(HostSandbox, 1);
    *self = (HostSandbox){sandbox, sandbox->request.spec, jx_scope_of(sandbox->request.record),
                          json_object()};
    self->program = program;
    sandbox->ops = &ops;
    sandbox->self = self;
    if (self->spec) {
        JxCardRequest cards = jx_spec_card_request(self->spec);
        cards.scope = self->scope;
        jx_sandbox_report_place(sandbox, &cards);
        if (self->spec->reserved_while) {
            cards.lent_to = jx_owner_pid(self->spec->reserved_while);
            jx_after(&self->poll, RESERVER_POLL_MS, poll_reserver, self);
        }
        self->lease =
            jx_lease_start(leases, &cards, &(JxLeaseEvents){on_queued, on_notice, on_cards}, self);
    }
    jx_after(&self->next, 0, start_if_ready, self);
}
