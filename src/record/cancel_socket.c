#include "record/cancel_socket.h"

#include "base/files.h"
#include "base/loop.h"
#include "record/summary.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define NAME_PREFIX "\0jobexec-cancel-"

enum {
    PREFIX_LENGTH = sizeof NAME_PREFIX - 1,
    ADDRESS_LENGTH = offsetof(struct sockaddr_un, sun_path) + PREFIX_LENGTH + JX_ID_LENGTH,
    LONGEST_ID = 16 * 1024,
};

struct JxCancelSocket {
    int fd;
    JxCancel cancel;
    void *data;
    JxSource *readable;
};

static struct sockaddr_un address_of(const char *id)
{
    struct sockaddr_un address = {AF_UNIX, NAME_PREFIX};
    memcpy(address.sun_path + PREFIX_LENGTH, id, JX_ID_LENGTH);
    return address;
}

static void receive(void *data)
{
    const JxCancelSocket *self = data;
    g_autofree char *id = g_malloc0(LONGEST_ID + 1);
    /* The credentials come first, and leave no room for descriptors. */
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
    struct msghdr header = {.msg_iov = &(struct iovec){id, LONGEST_ID},
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = sizeof control};
    const struct cmsghdr *first = recvmsg(self->fd, &header, 0) > 0 ? CMSG_FIRSTHDR(&header) : NULL;
    if (!first || first->cmsg_type != SCM_CREDENTIALS || !jx_is_job_id(id))
        return;
    struct ucred sender;
    memcpy(&sender, CMSG_DATA(first), sizeof sender);
    if (sender.uid == getuid() || sender.uid == 0)
        self->cancel(id[JX_ID_LENGTH] ? id + JX_ID_LENGTH + 1 : NULL, self->data);
}

JxCancelSocket *jx_cancel_socket_new(const char *id, JxCancel cancel, void *data)
{
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    JxCancelSocket *self = g_memdup2(&(JxCancelSocket){fd, cancel, data}, sizeof *self);
    struct sockaddr_un address = address_of(id);
    if (setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&address, ADDRESS_LENGTH) == 0)
        jx_when_readable(&self->readable, fd, receive, self);
    return self;
}

void jx_cancel_socket_free(JxCancelSocket *self)
{
    jx_source_clear(&self->readable);
    jx_close(&self->fd);
    g_free(self);
}

bool jx_send_cancel(const char *id)
{
    JX_AUTO_FD int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
    struct sockaddr_un address = address_of(id);
    return sendto(fd, id, strlen(id), 0, (struct sockaddr *)&address, ADDRESS_LENGTH) > 0;
}
