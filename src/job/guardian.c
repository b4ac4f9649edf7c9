#include "job/guardian.h"

#include "base/files.h"
#include "base/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct JxGuardian {
    int line; /* a byte on it dismisses the copy; its end sets the copy to work */
};

static bool is_kept(int fd, int line, const GArray *keep)
{
    for (guint i = 0; keep && i < keep->len; i++) {
        if (g_array_index(keep, int, i) == fd)
            return true;
    }
    return fd == line;
}

/* Above all the caller's pipes, whose reader waits for their end, and other jobs' leases. */
static void close_other_descriptors(int line, const GArray *keep)
{
    int null = open("/dev/null", O_RDWR);
    int highest = MAX(line, null);
    for (guint i = 0; keep && i < keep->len; i++)
        highest = MAX(highest, g_array_index(keep, int, i));
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (!is_kept(fd, line, keep))
            dup2(null, fd);
    }
    for (int fd = STDERR_FILENO + 1; fd <= highest; fd++) {
        if (!is_kept(fd, line, keep))
            close(fd);
    }
    closefrom(MAX(highest, STDERR_FILENO) + 1);
}

static _Noreturn void stand_guard(int line, JxGuardianTask task, void *data, const GArray *keep)
{
    close_other_descriptors(line, keep);
    prctl(PR_SET_NAME, "jobexec-guard");
    /* A signal to every process of ours is just when a guardian is needed. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    char byte;
    if (read(line, &byte, 1) == 1)
        _exit(0);

    g_main_context_push_thread_default(g_main_context_new());
    JxEngine *engine = jx_engine_new(NULL);
    if (engine)
        task(engine, data);
    _exit(0);
}

JxGuardian *jx_guardian_start(JxGuardianTask task, void *data, const GArray *keep, GError **error)
{
    int ends[2] = {-1, -1};
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (child == 0) {
        /* The second fork leaves us no child to wait for. */
        setsid();
        pid_t copy = fork();
        if (copy == 0)
            stand_guard(ends[1], task, data, keep);
        _exit(copy < 0 ? errno : 0);
    }
    jx_close(&ends[1]);
    int status = 0;
    if (child > 0) {
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
        errno = WEXITSTATUS(status);
    }
    if (child < 0 || status) {
        jx_fail_errno(error, "cannot start the process that guards the container");
        jx_close(&ends[0]);
        return NULL;
    }
    return g_memdup2(&(JxGuardian){ends[0]}, sizeof(JxGuardian));
}

void jx_guardian_dismiss(JxGuardian *guardian)
{
    if (!guardian)
        return;
    send(guardian->line, "", 1, MSG_NOSIGNAL);
    jx_guardian_hand_over(guardian);
}

void jx_guardian_hand_over(JxGuardian *guardian)
{
    shutdown(guardian->line, SHUT_WR);
    jx_close(&guardian->line);
    g_free(guardian);
}
