#include "session/connect.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TAR_HEADER_SIZE = 512,
    HOST_GRACE_MS = 2500, /* what GitHub's runner leaves between SIGTERM and SIGKILL */
};

extern const char jx_embedded_start[], jx_embedded_end[];

static size_t archive_size(void)
{
    return (uintptr_t)jx_embedded_end - (uintptr_t)jx_embedded_start;
}

GBytes *jx_supervisor_archive(void)
{
    return g_bytes_new_static(jx_embedded_start, archive_size());
}

/* The archive has one member, and the zeros after it do a program no harm. */
static bool write_program(int fd, GError **error)
{
    if (fd < 0 || fchmod(fd, 0755) != 0)
        return jx_fail_errno(error, "cannot write the supervisor");
    return jx_write_all(fd, jx_embedded_start + TAR_HEADER_SIZE, archive_size() - TAR_HEADER_SIZE,
                        "the supervisor", error);
}

int jx_supervisor_listen(const char *folder, GError **error)
{
    JX_AUTO_FD int at = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct statvfs mount;
    if (fstatvfs(at, &mount) == 0 && (mount.f_flag & ST_NOEXEC)) {
        jx_fail(error, JX_ERROR_DENIED, "programs cannot be run from %s", folder);
        return -1;
    }
    JX_AUTO_FD int program =
        openat(at, JX_SUPERVISOR_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);
    if (!write_program(program, error))
        return -1;

    /* The folder's own path may be too long for a socket's address. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" JX_SOCKET_NAME, at);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        fchmodat(at, JX_SOCKET_NAME, 0666, 0) != 0 || listen(fd, 1) != 0) {
        jx_fail_errno(error, "cannot listen in %s", folder);
        jx_close(&fd);
    }
    return fd;
}

/* Gives 0, or the error's number. */
static int start_on_host(int program, int connection, int lock, rlim_t open_files)
{
    /* Out of the lock's way. */
    JX_AUTO_FD int copy = fcntl(program, F_DUPFD_CLOEXEC, JX_HOST_LOCK_FD + 1);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", copy);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, connection, STDIN_FILENO);
    if (lock >= 0)
        posix_spawn_file_actions_adddup2(&actions, lock, JX_HOST_LOCK_FD);
    else
        posix_spawn_file_actions_addclose(&actions, JX_HOST_LOCK_FD);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    /* A SIGKILL of our whole group must leave it alive, to clean up. */
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    /* posix_spawn() has no attribute for a limit, so the child inherits it. */
    struct rlimit ours = {0};
    bool lowered = open_files && getrlimit(RLIMIT_NOFILE, &ours) == 0 &&
                   setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files, ours.rlim_max}) == 0;
    pid_t pid;
    int failure = posix_spawn(&pid, path, &actions, &attributes,
                              (char *[]){JX_SUPERVISOR_NAME, JX_MODE_HOST, NULL}, environ);
    if (lowered)
        setrlimit(RLIMIT_NOFILE, &ours);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    /* It forks and returns at once. */
    if (!failure)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return failure;
}

JxSession *jx_session_on_host(int lock, rlim_t open_files, GError **error)
{
    JX_AUTO_FD int program = memfd_create(JX_SUPERVISOR_NAME, MFD_CLOEXEC);
    if (!write_program(program, error))
        return NULL;
    int ends[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0)
        errno = start_on_host(program, ends[1], lock, open_files);
    jx_close(&ends[1]);
    if (errno) {
        jx_fail_errno(error, "cannot start the supervisor");
        jx_close(&ends[0]);
        return NULL;
    }
    JxSession *session = jx_session_on_socket(ends[0]);
    JxSetup setup = {.message = {.stop_signal = SIGTERM, .stop_timeout_ms = HOST_GRACE_MS}};
    jx_session_set_up(session, &setup, NULL, NULL);
    return session;
}
