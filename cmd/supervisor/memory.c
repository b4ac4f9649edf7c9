#include "memory.h"

#include "buffer.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool read_counters(char *text, size_t size)
{
    if (read_small_file("/sys/fs/cgroup/memory/memory.oom_control", text, size) ||
        read_small_file("/sys/fs/cgroup/memory.events", text, size))
        return true;
    /* With --cgroupns=host, version 2 shows the whole tree. */
    char *own = read_small_file("/proc/self/cgroup", text, size) ? strstr(text, "0::/") : NULL;
    if (!own)
        return false;
    char path[PATH_MAX];
    own += strlen("0::");
    snprintf(path, sizeof path, "/sys/fs/cgroup%.*s/memory.events", (int)strcspn(own, "\n"), own);
    return read_small_file(path, text, size);
}

unsigned count_oom_kills(void)
{
    static const char key[] = "\noom_kill ";
    char text[2048];
    const char *line = read_counters(text, sizeof text) ? strstr(text, key) : NULL;
    return line ? strtoul(line + strlen(key), NULL, 10) : 0;
}
