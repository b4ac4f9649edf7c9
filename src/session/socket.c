#include "session/socket.h"

#include "base/files.h"
#include "base/loop.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    int fds[2];
    size_t fd_count;
    size_t length, sent;
    char bytes[];
} Packet;

typedef struct {
    int fd;
    JxSession *session;
    GQueue unsent; /* of Packet */
    JxSource *readable, *writable;
} Socket;

static void close_passed(Packet *packet)
{
    for (; packet->fd_count; packet->fd_count--)
        close(packet->fds[packet->fd_count - 1]);
}

static void packet_free(void *packet)
{
    close_passed(packet);
    g_free(packet);
}

static ssize_t send_packet(int fd, Packet *packet)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof packet->fds)] = {0};
    struct iovec rest = {packet->bytes + packet->sent, packet->length - packet->sent};
    struct msghdr message = {.msg_iov = &rest, .msg_iovlen = 1};
    if (packet->fd_count) {
        size_t size = packet->fd_count * sizeof(int);
        message.msg_control = control;
        message.msg_controllen = CMSG_SPACE(size);
        struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
        *rights = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(rights), packet->fds, size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL));
}

static void flush(void *data)
{
    Socket *socket = data;
    for (Packet *packet; (packet = g_queue_peek_head(&socket->unsent));) {
        ssize_t count = send_packet(socket->fd, packet);
        if (count < 0 && errno == EAGAIN) {
            if (!socket->writable)
                jx_when_writable(&socket->writable, socket->fd, flush, socket);
            return;
        }
        /* The reading side then sees the end, and reports it. */
        if (count < 0)
            shutdown(socket->fd, SHUT_RDWR);
        close_passed(packet);
        packet->sent = count < 0 ? packet->length : packet->sent + count;
        if (packet->sent == packet->length)
            packet_free(g_queue_pop_head(&socket->unsent));
    }
    jx_source_clear(&socket->writable);
}

static void send_bytes(const void *bytes, size_t length, const int *fds, size_t fd_count,
                       void *data)
{
    Socket *socket = data;
    Packet *packet = g_malloc(sizeof *packet + length);
    *packet = (Packet){.fd_count = fd_count, .length = length};
    for (size_t i = 0; i < fd_count; i++)
        packet->fds[i] = fds[i];
    memcpy(packet->bytes, bytes, length);
    g_queue_push_tail(&socket->unsent, packet);
    if (!socket->writable)
        flush(socket);
}

static void on_readable(void *data)
{
    Socket *socket = data;
    char block[2 * JX_DATA_BLOCK];
    /* With no room for them, the kernel discards any descriptors that the container sends. */
    ssize_t count = TEMP_FAILURE_RETRY(recv(socket->fd, block, sizeof block, MSG_DONTWAIT));
    if (count > 0)
        jx_session_receive(socket->session, block, count);
    else if (count == 0 || errno != EAGAIN)
        jx_session_break(socket->session, "the supervisor was killed");
}

static void socket_free(void *data)
{
    Socket *socket = data;
    jx_source_clear(&socket->readable);
    jx_source_clear(&socket->writable);
    g_queue_clear_full(&socket->unsent, packet_free);
    /* Unlike close(), this holds even while a forked child still has a copy. */
    shutdown(socket->fd, SHUT_RDWR);
    jx_close(&socket->fd);
    g_free(socket);
}

JxSession *jx_session_on_socket(int fd)
{
    Socket *socket = g_new0(Socket, 1);
    socket->fd = fd;
    socket->session = jx_session_new(&(JxCarrier){
        .send = send_bytes, .free = socket_free, .passes_descriptors = true, .data = socket});
    jx_when_readable(&socket->readable, fd, on_readable, socket);
    return socket->session;
}
