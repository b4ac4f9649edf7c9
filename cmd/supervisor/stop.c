#include "stop.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool was_there_at_start(const Stop *stop, const TreeEntry *entry)
{
    const TreeEntry *then = tree_find(&stop->at_start, entry->pid);
    return then && then->start_time == entry->start_time;
}

static bool ignores(const TreeEntry *entry, int signal)
{
    return entry->ignored >> (signal - 1) & 1;
}

/* A copy that a shell has just forked swallows the signal in the shell's own handler. It is known
 * by having dropped that handler since. */
static bool has_been_signalled(const Stop *stop, const TreeEntry *entry)
{
    bool has = false;
    BUFFER_FOR_EACH(TreeEntry, then, &stop->signalled) {
        bool dropped_handler = (then->caught & ~entry->caught) >> (stop->signal - 1) & 1;
        if (then->pid == entry->pid && then->start_time == entry->start_time)
            has = !then->is_copy || (entry->is_copy && !dropped_handler);
    }
    return has;
}

/* By its first argument: a script's name is in /proc/PID/comm, but its shell's is here. */
static bool is_shell(const TreeEntry *entry)
{
    static const char *const shells[] = {"sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish"};
    char path[32], words[512] = "";
    snprintf(path, sizeof path, "/proc/%d/cmdline", entry->pid);
    read_small_file(path, words, sizeof words - 1);
    const char *name = basename(words);
    if (strcmp(name, "busybox") == 0)
        name += sizeof "busybox";
    for (size_t i = 0; i < sizeof shells / sizeof *shells; i++) {
        if (strcmp(name + (*name == '-'), shells[i]) == 0)
            return true;
    }
    return false;
}

/* The inode of the pipe at this descriptor, or 0. */
static ino_t pipe_of(const TreeEntry *entry, int fd)
{
    char path[48];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", entry->pid, fd);
    return stat(path, &status) == 0 && S_ISFIFO(status.st_mode) ? status.st_ino : 0;
}

static bool reads_from_a_program(const TreeEntry *reader, const Buffer *members)
{
    ino_t input = pipe_of(reader, STDIN_FILENO);
    BUFFER_FOR_EACH(TreeEntry, writer, members) {
        if (input && writer != reader && pipe_of(writer, STDOUT_FILENO) == input &&
            !is_shell(writer))
            return true;
    }
    return false;
}

/* Signals `entry` and, if it is a shell, its children. */
static void signal_from(Stop *stop, const TreeEntry *entry, const Buffer *members)
{
    bool shell = is_shell(entry);
    if (!shell && reads_from_a_program(entry, members))
        return;
    /* A shell has its background commands ignore SIGINT. */
    int signal = !shell && ignores(entry, stop->signal) ? SIGTERM : stop->signal;
    bool is_new = !has_been_signalled(stop, entry);
    if (is_new) {
        buffer_append(&stop->signalled, entry, sizeof *entry);
        kill(entry->pid, signal);
    }
    BUFFER_FOR_EACH(TreeEntry, child, members) {
        /* What a shell starts after its signal is its own clean-up. */
        if (shell && child->parent == entry->pid && (is_new || was_there_at_start(stop, child)))
            signal_from(stop, child, members);
    }
}

void stop_begin(Stop *stop, int signal)
{
    if (stop->signal == signal)
        return;
    stop_clear(stop);
    stop->signal = signal;
    stop->at_start = tree_list(stop->family);
    const TreeEntry *leader = tree_find(&stop->at_start, stop->family.leader);
    if (leader)
        signal_from(stop, leader, &stop->at_start);
    else if (stop->family.start_time == UINT64_MAX)
        kill(-stop->family.leader, signal); /* There is no /proc. */
}

static bool is_worth_waiting_for(const Stop *stop, const TreeEntry *entry)
{
    return !ignores(entry, stop->signal) || !ignores(entry, SIGTERM);
}

bool stop_advance(Stop *stop)
{
    Buffer members = tree_list(stop->family);
    bool any = false, is_saving = false;
    BUFFER_FOR_EACH(TreeEntry, entry, &members) {
        /* A trainer may ignore further signals while it saves. */
        const TreeEntry *before = tree_find(&stop->at_start, entry->pid);
        if (!is_worth_waiting_for(stop, before ? before : entry))
            continue;
        any = true;
        is_saving |= has_been_signalled(stop, entry) && !is_shell(entry);
    }
    BUFFER_FOR_EACH(TreeEntry, entry, &members) {
        if (!is_saving && entry->parent == getpid())
            signal_from(stop, entry, &members);
    }
    buffer_clear(&members);
    return any;
}

void stop_clear(Stop *stop)
{
    buffer_clear(&stop->at_start);
    buffer_clear(&stop->signalled);
}
