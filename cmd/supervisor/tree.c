#include "tree.h"

#include "buffer.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    pid_t pid, parent, session;
    unsigned long long start_time;
} Entry;

static bool read_entry(pid_t pid, Entry *entry)
{
    enum {
        PARENT = 2, /* counted from the field after the name, which may hold anything */
        SESSION = 4,
        START_TIME = 20,
    };
    char path[32], text[1024];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    const char *at = read_small_file(path, text, sizeof text) ? strrchr(text, ')') : NULL;
    *entry = (Entry){.pid = pid};
    for (int field = 1; at && (at = strchr(at + 1, ' ')); field++) {
        unsigned long long value = strtoull(at, NULL, 10);
        if (field == PARENT)
            entry->parent = (pid_t)value;
        if (field == SESSION)
            entry->session = (pid_t)value;
        if (field == START_TIME) {
            entry->start_time = value;
            return true;
        }
    }
    return false;
}

unsigned long long tree_start_time(pid_t pid)
{
    Entry entry;
    return read_entry(pid, &entry) ? entry.start_time : 0;
}

static int by_pid(const void *first, const void *second)
{
    return ((const Entry *)first)->pid - ((const Entry *)second)->pid;
}

/* The ancestor of `entry` (or itself) that is our own child; NULL for a stranger. */
static const Entry *branch_of(const Entry *entry, const Entry *entries, size_t count)
{
    pid_t self = getpid();
    /* The count bounds a loop, which a pid that was used again during the scan could make. */
    for (size_t steps = 0; entry && steps < count; steps++) {
        if (entry->parent == self)
            return entry;
        entry = bsearch(&(Entry){.pid = entry->parent}, entries, count, sizeof *entry, by_pid);
    }
    return NULL;
}

static bool is_in_family(const Entry *branch, pid_t leader, unsigned long long start_time)
{
    if (branch->session == leader)
        return true;
    /* A daemon has left the session and lost its parent: only its age tells whose it is. */
    return branch->start_time > start_time ||
           (branch->start_time == start_time && branch->pid >= leader);
}

void tree_signal_family(pid_t leader, unsigned long long start_time, int number)
{
    Buffer found = {0};
    DIR *proc = opendir("/proc");
    if (!proc)
        return;
    for (const struct dirent *name; (name = readdir(proc));) {
        Entry entry;
        pid_t pid = (pid_t)strtol(name->d_name, NULL, 10);
        if (pid > 0 && read_entry(pid, &entry))
            buffer_append(&found, &entry, sizeof entry);
    }
    closedir(proc);

    Entry *entries = (Entry *)found.memory;
    size_t count = buffer_length(&found) / sizeof *entries;
    if (count)
        qsort(entries, count, sizeof *entries, by_pid);
    for (size_t i = 0; i < count; i++) {
        const Entry *branch = branch_of(&entries[i], entries, count);
        if (branch && is_in_family(branch, leader, start_time))
            kill(entries[i].pid, number);
    }
    buffer_clear(&found);
}

void tree_signal_all(int number)
{
    /* Anywhere else, -1 would reach processes that are not the job's. */
    if (getpid() == 1)
        kill(-1, number);
    else if (!tree_is_empty())
        tree_signal_family(0, 0, number);
}

bool tree_is_empty(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0;
}
