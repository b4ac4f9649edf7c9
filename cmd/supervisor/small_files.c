#include "small_files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define SAFELY (O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

/* A file that is cut short is removed, so that no half of a script runs. */
void put_file(Message *message)
{
    char *path = message_take_string(message);
    if (!path || !*path)
        return;
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | SAFELY, 0666);
    fchmod(fd, 0666);
    if (write(fd, message->bytes, message->length) != (ssize_t)message->length)
        unlink(path);
    close(fd);
}

void take_files(Message *message, Link *link)
{
    uint32_t limit = 0;
    message_take(message, &limit, sizeof limit);
    for (const char *path; (path = message_take_string(message));) {
        int fd = open(path, O_RDONLY | SAFELY);
        char block[JX_DATA_BLOCK];
        size_t left = (size_t)limit + 1;
        for (ssize_t count; (count = read(fd, block, MIN(left, sizeof block))) > 0; left -= count)
            link_send(link, JX_MESSAGE_FILE, message->header.process, block, count);
        link_send(link, JX_MESSAGE_FILE, message->header.process, NULL, 0);
        close(fd);
        unlink(path);
    }
}
