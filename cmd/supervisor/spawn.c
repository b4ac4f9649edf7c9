#include "spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

static bool is_program(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISDIR(status.st_mode) && (status.st_mode & 0111);
}

/* Unlike execvp(), this passes over files that are not executable, as the runtime does. */
static const char *find_program(const char *name, char found[PATH_MAX])
{
    if (strchr(name, '/'))
        return name;
    for (const char *at = getenv("PATH"); at;) {
        int length = (int)strcspn(at, ":");
        snprintf(found, PATH_MAX, "%.*s%s%s", length, at, length ? "/" : "", name);
        if (is_program(found))
            return found;
        at = at[length] ? at + length + 1 : NULL;
    }
    errno = ENOENT;
    return NULL;
}

static void reset_signals(void)
{
    /* signal() would pass over glibc's own two, which posix_spawn() leaves ignored. */
    static const unsigned long default_action[4];
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, default_action, NULL, NSIG / 8);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* The process leads a group, and a session only if it needs one for its terminal, since a
 * session's leader may not call setpgid(). */
static void lead_group(bool has_terminal)
{
    if (has_terminal && tcgetsid(STDOUT_FILENO) != getsid(0)) {
        setsid();
        ioctl(STDOUT_FILENO, TIOCSCTTY, 0);
        return;
    }
    setpgid(0, 0);
    if (has_terminal)
        tcsetpgrp(STDOUT_FILENO, getpid());
}

/* Puts NAME=VALUE into `environ`, which has room for it, or takes a bare NAME out. */
static void set_variable(char *entry)
{
    size_t length = strcspn(entry, "=");
    bool is_pending = entry[length];
    char **kept = environ;
    for (char **at = environ; *at; at++) {
        if (**at != *entry || strncmp(*at, entry, length) != 0 || (*at)[length] != '=') {
            *kept++ = *at;
        } else if (is_pending) {
            *kept++ = entry;
            is_pending = false;
        }
    }
    if (is_pending)
        *kept++ = entry;
    *kept = NULL;
}

/* Makes `environ` a copy with the message's variables, and with room for one more. */
static void take_variables(Message *message)
{
    size_t own = 0, given = 0;
    while (environ[own])
        own++;
    for (Message rest = *message; message_take_string(&rest);)
        given++;
    char **copy = resize(NULL, (own + given + 2) * sizeof *copy);
    environ = memcpy(copy, environ, (own + 1) * sizeof *copy);
    for (char *entry; (entry = message_take_string(message));)
        set_variable(entry);
}

/* tini warns when it is not the first process, unless it is told to adopt orphans. An entrypoint
 * script may start it as well. */
static void prepare_for_tini(const char *program)
{
    char found[PATH_MAX];
    if (!getenv("TINI_SUBREAPER") &&
        (strstr(basename(program), "tini") || is_program("/tini") || find_program("tini", found)))
        set_variable((char *)"TINI_SUBREAPER=1");
}

/* Returns only on failure, with errno set. It runs in the supervisor's memory, so it allocates
 * nothing. */
static JxStartOutcome become_program(uint32_t flags, const char *folder, char **argv,
                                     const int streams[3])
{
    for (int fd = 0; fd < 3; fd++) {
        if (dup2(streams[fd], fd) < 0)
            return JX_NO_RESOURCES;
    }
    lead_group(flags & JX_SPAWN_TTY);
    reset_signals();
    if (folder && *folder && chdir(folder) != 0)
        return JX_NO_FOLDER;

    char found[PATH_MAX];
    const char *path = find_program(argv[0] ? argv[0] : "", found);
    if (!path)
        return JX_NO_PROGRAM;
    if (flags & JX_SPAWN_MAIN)
        prepare_for_tini(path);
    /* A script with no "#!" line goes to /bin/sh, as under Docker's init. */
    execvp(path, argv);
    int cause = errno;
    bool exists = is_program(path);
    errno = cause;
    return cause == ENOENT && exists ? JX_NO_INTERPRETER : JX_NO_PROGRAM;
}

/* vfork() does not copy the supervisor's memory. An emulator may copy the memory all the same, so
 * a failure is reported through a pipe. */
static pid_t start_child(uint32_t flags, const char *folder, char **argv, const int streams[3],
                         int report)
{
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t pid = vfork();
    if (pid == 0) {
        JxEndedMessage end = {.outcome = become_program(flags, folder, argv, streams)};
        end.error_number = errno;
        _exit(write(report, &end, sizeof end) > 0 ? 127 : 125);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    return pid;
}

pid_t spawn(const JxSpawnMessage *request, Message *message, const int streams[3],
            JxEndedMessage *end)
{
    const char *folder = message_take_string(message);
    char **argv = resize(NULL, (request->argument_count + 1) * sizeof *argv);
    for (uint32_t i = 0; i < request->argument_count; i++)
        argv[i] = message_take_string(message);
    argv[request->argument_count] = NULL;
    char **own_variables = environ;
    take_variables(message);

    int report[2] = {-1, -1};
    pid_t pid = pipe2(report, O_CLOEXEC) == 0
                    ? start_child(request->flags, folder, argv, streams, report[1])
                    : -1;
    if (pid < 0)
        *end = (JxEndedMessage){.outcome = JX_NO_RESOURCES, .error_number = errno};
    free(environ);
    environ = own_variables;
    free(argv);
    close(report[1]);
    if (pid > 0 && read(report[0], end, sizeof *end) > 0)
        waitpid(pid, NULL, 0);
    close(report[0]);
    return end->outcome == JX_STARTED ? pid : 0;
}
