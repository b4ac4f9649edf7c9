#include "tree.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* False for a process that has ended. */
static bool read_entry(pid_t pid, TreeEntry *entry)
{
    enum {
        STATE = 1, /* counted from the name, which may hold anything */
        PARENT = 2,
        GROUP = 3,
        FLAGS = 7,
        THREADS = 18,
        START_TIME = 20,
        IGNORED = 31,
        CAUGHT = 32,
        FORKED_FLAG = 0x40,
    };
    char path[32], text[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    const char *at = read_small_file(path, text, sizeof text) ? strrchr(text, ')') : NULL;
    const char *fields[CAUGHT + 1];
    for (int field = 1; at && field <= CAUGHT; field++)
        at = fields[field] = strchr(at + 1, ' ');
    if (!at)
        return false;
    *entry = (TreeEntry){pid,
                         (pid_t)strtol(fields[PARENT], NULL, 10),
                         (pid_t)strtol(fields[GROUP], NULL, 10),
                         strtoull(fields[START_TIME], NULL, 10),
                         strtoull(fields[IGNORED], NULL, 10),
                         strtoull(fields[CAUGHT], NULL, 10),
                         strtoul(fields[FLAGS], NULL, 10) & FORKED_FLAG};
    /* A process whose first thread has exited shows as a zombie while the others run. */
    return fields[STATE][1] != 'Z' || strtol(fields[THREADS], NULL, 10) > 1;
}

Family tree_family_of(pid_t leader)
{
    TreeEntry entry = {.start_time = UINT64_MAX};
    read_entry(leader, &entry);
    return (Family){leader, entry.start_time};
}

static int by_pid(const void *first, const void *second)
{
    return ((const TreeEntry *)first)->pid - ((const TreeEntry *)second)->pid;
}

const TreeEntry *tree_find(const Buffer *list, pid_t pid)
{
    size_t count = buffer_length(list) / sizeof(TreeEntry);
    return count ? bsearch(&(TreeEntry){pid}, list->memory, count, sizeof(TreeEntry), by_pid)
                 : NULL;
}

static bool is_in_family(const TreeEntry *entry, Family family, const Buffer *all)
{
    pid_t self = getpid();
    /* The bound ends a loop, which a pid that was used again during the scan could make. */
    for (size_t steps = buffer_length(all); entry && entry->parent != self; steps--)
        entry = steps ? tree_find(all, entry->parent) : NULL;
    /* A daemon has left the group and lost its parent: only its age tells whose it is. */
    return entry && (entry->group == family.leader || entry->start_time > family.start_time ||
                     (entry->start_time == family.start_time && entry->pid >= family.leader));
}

Buffer tree_list(Family family)
{
    Buffer all = {0}, members = {0};
    DIR *proc = tree_is_empty() ? NULL : opendir("/proc");
    if (!proc)
        return members;
    for (const struct dirent *name; (name = readdir(proc));) {
        TreeEntry entry;
        pid_t pid = (pid_t)strtol(name->d_name, NULL, 10);
        if (pid > 0 && read_entry(pid, &entry))
            buffer_append(&all, &entry, sizeof entry);
    }
    closedir(proc);
    if (all.memory)
        qsort(all.memory, buffer_length(&all) / sizeof(TreeEntry), sizeof(TreeEntry), by_pid);
    BUFFER_FOR_EACH(TreeEntry, entry, &all) {
        if (is_in_family(entry, family, &all))
            buffer_append(&members, entry, sizeof *entry);
    }
    buffer_clear(&all);
    return members;
}

void tree_kill(Family family)
{
    /* Anywhere but in a container's init, -1 would reach processes that are not the job's. */
    if (!family.leader && getpid() == 1) {
        kill(-1, SIGKILL);
        return;
    }
    /* A kill of the group is atomic, so nothing escapes it by forking during the scan. */
    if (family.leader)
        kill(-family.leader, SIGKILL);
    Buffer members = tree_list(family);
    BUFFER_FOR_EACH(TreeEntry, entry, &members)
        kill(entry->pid, SIGKILL);
    buffer_clear(&members);
}

bool tree_is_empty(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0;
}
