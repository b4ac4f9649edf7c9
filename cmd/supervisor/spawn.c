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

/* tini warns when it is not the first process, unless it is told to adopt orphans. An entrypoint
 * script may start it as well. */
static void prepare_for_tini(const char *program)
{
    char found[PATH_MAX];
    if (strstr(basename(program), "tini") || is_program("/tini") || find_program("tini", found))
        setenv("TINI_SUBREAPER", "1", 0);
}

/* Returns only on failure, with errno set. */
static JxStartOutcome become_program(const JxSpawnMessage *request, Message *message,
                                     const int streams[3])
{
    for (int fd = 0; fd < 3; fd++) {
        if (dup2(streams[fd], fd) < 0)
            return JX_NO_RESOURCES;
    }
    lead_group(request->flags & JX_SPAWN_TTY);
    reset_signals();

    const char *folder = message_take_string(message);
    char **argv = resize(NULL, (request->argument_count + 1) * sizeof *argv);
    for (uint32_t i = 0; i < request->argument_count; i++)
        argv[i] = message_take_string(message);
    argv[request->argument_count] = NULL;
    for (char *entry; (entry = message_take_string(message));)
        putenv(entry); /* glibc removes the variable when there is no '=' */
    if (folder && *folder && chdir(folder) != 0)
        return JX_NO_FOLDER;

    char found[PATH_MAX];
    const char *path = find_program(argv[0] ? argv[0] : "", found);
    if (!path)
        return JX_NO_PROGRAM;
    if (request->flags & JX_SPAWN_MAIN)
        prepare_for_tini(path);
    /* A script with no "#!" line goes to /bin/sh, as under Docker's init. */
    execvp(path, argv);
    int cause = errno;
    bool exists = is_program(path);
    errno = cause;
    return cause == ENOENT && exists ? JX_NO_INTERPRETER : JX_NO_PROGRAM;
}

pid_t spawn(const JxSpawnMessage *request, Message *message, const int streams[3],
            JxEndedMessage *end)
{
    int report[2] = {-1, -1};
    pid_t pid = pipe2(report, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0) {
        end->outcome = become_program(request, message, streams);
        end->error_number = errno;
        _exit(write(report[1], end, sizeof *end) > 0 ? 127 : 125);
    }
    if (pid < 0)
        *end = (JxEndedMessage){.outcome = JX_NO_RESOURCES, .error_number = errno};
    close(report[1]);
    if (pid > 0 && read(report[0], end, sizeof *end) > 0)
        waitpid(pid, NULL, 0);
    close(report[0]);
    return end->outcome == JX_STARTED ? pid : 0;
}
