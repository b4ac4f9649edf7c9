/* For LD_PRELOAD: a disk that stops answering. While the file $STALL exists, each write, sync or
 * flock() of a file whose path starts with $STALL_PATH blocks. A blocked call makes the file
 * $STALL.hit. */
#define _GNU_SOURCE 1
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

static void stall(int fd)
{
    const char *flag = getenv("STALL"), *prefix = getenv("STALL_PATH");
    char name[PATH_MAX], path[PATH_MAX] = "";
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    if (!flag || !prefix || readlink(name, path, sizeof path - 1) < 0 ||
        strncmp(path, prefix, strlen(prefix)) != 0)
        return;
    snprintf(name, sizeof name, "%s.hit", flag);
    while (access(flag, F_OK) == 0) {
        close(open(name, O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
        usleep(20000);
    }
}

ssize_t write(int fd, const void *bytes, size_t length)
{
    stall(fd);
    return syscall(SYS_write, fd, bytes, length);
}

int flock(int fd, int operation)
{
    stall(fd);
    return (int)syscall(SYS_flock, fd, operation);
}

int fdatasync(int fd)
{
    stall(fd);
    return (int)syscall(SYS_fdatasync, fd);
}
