/* The input as a file in memory, for the parsers that take a path or a descriptor. */
#pragma once

#include "base/files.h"

#include <sys/mman.h>
#include <unistd.h>

/* The same descriptor each time, with only these bytes in it, and at their start. */
static inline int input_file(const void *bytes, size_t size)
{
    static int fd = -1;
    if (fd < 0)
        fd = memfd_create("input", MFD_CLOEXEC);
    g_assert(ftruncate(fd, 0) == 0 && pwrite(fd, bytes, size, 0) == (ssize_t)size);
    g_assert(lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

static inline char *input_path(const void *bytes, size_t size)
{
    return g_strdup_printf("/proc/self/fd/%d", input_file(bytes, size));
}
