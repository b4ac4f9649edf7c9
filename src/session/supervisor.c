#include "session/supervisor.h"

#include "base/files.h"
#include "session/protocol.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    TAR_HEADER_SIZE = 512,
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

/* The program is the archive's first member, and the bytes after it do it no harm. */
GBytes *jx_supervisor_program(void)
{
    return g_bytes_new_static(jx_embedded_start + TAR_HEADER_SIZE,
                              archive_size() - TAR_HEADER_SIZE);
}

bool jx_supervisor_write(int fd, GError **error)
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
    if (!jx_supervisor_write(program, error))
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
