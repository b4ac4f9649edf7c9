#include "target/docker/keeper_socket.h"

#include "base/files.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    KEEPER_WAIT_MS = 60 * 1000
};

static int open_keeper_socket(const char *id, bool listens)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    g_snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "jobexec-keeper-%s", id);
    const struct sockaddr *name = (const struct sockaddr *)&address;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listens ? bind(fd, name, sizeof address) || listen(fd, SOMAXCONN)
                : connect(fd, name, sizeof address))
        jx_close(&fd);
    return fd;
}

int jx_keeper_socket_listen(const char *container)
{
    return open_keeper_socket(container, true);
}

void jx_await_keeper(const char *container)
{
    JX_AUTO_FD int fd = open_keeper_socket(container, false);
    if (fd >= 0)
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, KEEPER_WAIT_MS);
}
