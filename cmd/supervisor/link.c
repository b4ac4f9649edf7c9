#include "link.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

static int connect_to_client(void)
{
    struct sockaddr_un address = {AF_UNIX, JX_SUPERVISOR_FOLDER "/" JX_SOCKET_NAME};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static void take_first_messages(Link *link)
{
    off_t start = lseek(JX_REQUEST_FD, 0, SEEK_CUR);
    ssize_t count =
        read(JX_REQUEST_FD, buffer_reserve(&link->received, JX_DATA_BLOCK), JX_DATA_BLOCK);
    if (count > 0 && ftruncate(JX_REQUEST_FD, start) == 0)
        link->received.end += count;
}

bool link_open(Link *link, const char *mode)
{
    *link = (Link){.is_socket = strcmp(mode, JX_MODE_STDIO) != 0 && strcmp(mode, JX_MODE_SSH) != 0};
    if (strcmp(mode, JX_MODE_SSH) == 0)
        take_first_messages(link);
    link->in = strcmp(mode, JX_MODE_SOCKET) == 0 ? connect_to_client()
                                                 : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
    link->out = fcntl(link->is_socket ? link->in : STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    return fcntl(link->in, F_SETFL, O_NONBLOCK) == 0 && fcntl(link->out, F_SETFL, O_NONBLOCK) == 0;
}

void link_close(Link *link)
{
    close(link->in);
    close(link->out);
    link->in = link->out = -1;
    buffer_clear(&link->unsent);
}

static ssize_t receive_with_descriptors(Link *link, struct iovec *space)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))];
    struct msghdr message = {.msg_iov = space,
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t count = recvmsg(link->in, &message, MSG_CMSG_CLOEXEC);
    struct cmsghdr *passed = count > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (passed && passed->cmsg_type == SCM_RIGHTS)
        buffer_append(&link->descriptors, CMSG_DATA(passed), passed->cmsg_len - CMSG_LEN(0));
    return count;
}

bool link_receive(Link *link)
{
    size_t room = (size_t)2 * JX_DATA_BLOCK;
    struct iovec space = {buffer_reserve(&link->received, room), room};
    ssize_t count =
        link->is_socket ? receive_with_descriptors(link, &space) : readv(link->in, &space, 1);
    if (count > 0)
        link->received.end += count;
    return count > 0 || (count < 0 && errno == EAGAIN);
}

bool link_flush(Link *link)
{
    return buffer_write(&link->unsent, link->out);
}

bool link_next(Link *link, Message *message)
{
    size_t available = buffer_length(&link->received);
    if (available < sizeof(JxHeader))
        return false;
    memcpy(&message->header, buffer_bytes(&link->received), sizeof(JxHeader));
    message->bytes = buffer_bytes(&link->received) + sizeof(JxHeader);
    message->length = message->header.length;
    if (available - sizeof(JxHeader) < message->length)
        return false;
    buffer_drop(&link->received, sizeof(JxHeader) + message->length);
    return true;
}

int link_take_descriptor(Link *link)
{
    int fd = -1;
    if (buffer_length(&link->descriptors)) {
        memcpy(&fd, buffer_bytes(&link->descriptors), sizeof fd);
        buffer_drop(&link->descriptors, sizeof fd);
    }
    return fd;
}

void link_send(Link *link, JxMessageType type, uint32_t process, const void *bytes, size_t length)
{
    if (link->out < 0)
        return;
    JxHeader header = {type, process, length};
    buffer_append(&link->unsent, &header, sizeof header);
    buffer_append(&link->unsent, bytes, length);
}

bool message_take(Message *message, void *value, size_t size)
{
    if (message->length < size)
        return false;
    memcpy(value, message->bytes, size);
    message->bytes += size;
    message->length -= size;
    return true;
}

char *message_take_string(Message *message)
{
    char *string = message->bytes;
    char *end = memchr(string, '\0', message->length);
    if (!end)
        return NULL;
    message->bytes = end + 1;
    message->length -= message->bytes - string;
    return string;
}
