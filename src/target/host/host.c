#include "target/host/host.h"

#include "base/files.h"
#include "base/owner.h"
#include "session/connect.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GRACE_MS = 2500, /* what GitHub's runner leaves between SIGTERM and SIGKILL */
    POLL_MS = 10,
    END_WAIT_MS = GRACE_MS + 5000,
};

/* Gives 0, or the error's number. */
static int start_supervisor(const JxSandboxRequest *request, int program, int connection,
                            pid_t *pid)
{
    /* Out of the lock's way. */
    JX_AUTO_FD int copy = fcntl(program, F_DUPFD_CLOEXEC, JX_HOST_LOCK_FD + 1);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", copy);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, connection, STDIN_FILENO);
    if (request->lock && *request->lock >= 0)
        posix_spawn_file_actions_adddup2(&actions, *request->lock, JX_HOST_LOCK_FD);
    else
        posix_spawn_file_actions_addclose(&actions, JX_HOST_LOCK_FD);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    /* A SIGKILL of our whole group must leave the supervisor alive, to stop the job. */
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int failure = posix_spawn(pid, path, &actions, &attributes,
                              (char *[]){JX_SUPERVISOR_NAME, JX_MODE_HOST, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static void on_session_closed(void *data)
{
    JxSandbox *sandbox = data;
    g_clear_pointer(&sandbox->session, jx_session_free);
    jx_sandbox_undo(sandbox, JX_ALL_KINDS, NULL);
}

static void close_sandbox(void *data)
{
    JxSandbox *sandbox = data;
    if (sandbox->session)
        jx_session_close(sandbox->session, NULL, on_session_closed, sandbox);
    else
        on_session_closed(sandbox);
}

static bool connect_supervisor(JxSandbox *sandbox, GError **error)
{
    JX_AUTO_FD int program = memfd_create(JX_SUPERVISOR_NAME, MFD_CLOEXEC);
    if (!jx_supervisor_write(program, error))
        return false;
    int ends[2] = {-1, -1};
    pid_t pid = 0;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0)
        errno = start_supervisor(&sandbox->request, program, ends[1], &pid);
    jx_close(&ends[1]);
    if (errno) {
        jx_close(&ends[0]);
        return jx_fail_errno(error, "cannot start the supervisor");
    }
    g_autofree char *name = jx_owner_of(pid);
    jx_sandbox_record(sandbox, JX_RESOURCE_PROCESSES,
                      json_pack("{ss si}", "supervisor", name, "pid", pid), -1);
    sandbox->session = jx_session_on_socket(ends[0]);
    jx_session_set_up(sandbox->session,
                      (JxSetupMessage){.stop = {SIGTERM, .grace_ms = GRACE_MS},
                                       .open_files = sandbox->request.open_files},
                      NULL, NULL, NULL);
    return true;
}

static void open_sandbox(void *target, JxSandbox *sandbox)
{
    static const JxSandboxOps ops = {.close = close_sandbox};
    sandbox->ops = &ops;
    sandbox->self = sandbox;
    g_autoptr(GError) error = NULL;
    connect_supervisor(sandbox, &error);
    jx_sandbox_opened(sandbox, error);
}

typedef struct {
    const JxRecord *record;
    const json_t *details;
    gint64 began;
    JxSource *timer;
    JxDone done;
    void *data;
} Ending;

/* The supervisor stops the job by itself, once it runs and knows that its client is gone. */
static void end_supervisor(void *data)
{
    Ending *ending = data;
    const char *name = jx_json_string(ending->details, "supervisor");
    pid_t pid = name ? jx_owner_pid(name) : 0;
    gint64 waited = jx_now() - ending->began;
    if (pid && waited < END_WAIT_MS) {
        kill(pid, JX_SIGNAL_ORPHANED);
        kill(pid, SIGCONT);
        jx_after(&ending->timer, MIN(waited, POLL_MS), end_supervisor, ending);
        return;
    }
    if (!ending->record->is_abandoned)
        waitpid((pid_t)jx_json_integer(ending->details, "pid"), NULL, WNOHANG);
    ending->done(NULL, ending->data);
    g_free(ending);
}

static void undo(void *target, JxRecord *record, const JxResource *resource, JxDone done,
                 void *data)
{
    Ending *ending = g_new(Ending, 1);
    *ending = (Ending){record, resource->details, jx_now(), .done = done, .data = data};
    jx_after(&ending->timer, 0, end_supervisor, ending);
}

JxTarget jx_host_target(void)
{
    static const JxTargetOps ops = {.open = open_sandbox, .undo = undo};
    return (JxTarget){&ops};
}
