#include "base/program.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/loop.h"
#include "base/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The three streams are memory files, so the program never waits for us, nor we for a child that
 * it left behind (git starts daemons). */
struct JxProgram {
    GPid pid;
    int streams[3];
    int pidfd;
    /* With a session of its own: a pipe whose write end only we hold. The kernel kills the
     * program's process group when that end is closed, even by our death. */
    int kill_pipe[2];
    JxSource *ended, *timeout;
    JxProgramDone done;
    void *data;
};

static void prepare_child(void *data)
{
    const JxProgram *program = data;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int read_end = program->kill_pipe[0];
    if (read_end >= 0) {
        fcntl(read_end, F_SETOWN, -setsid());
        fcntl(read_end, F_SETSIG, SIGKILL);
        fcntl(read_end, F_SETFL, O_ASYNC);
        fcntl(read_end, F_SETFD, 0);
    }
}

static void program_free(JxProgram *program)
{
    jx_close(&program->kill_pipe[1]);
    jx_close(&program->kill_pipe[0]);
    jx_source_clear(&program->ended);
    jx_source_clear(&program->timeout);
    jx_close(&program->pidfd);
    for (int i = 0; i < 3; i++)
        jx_close(&program->streams[i]);
    g_free(program);
}

static GString *read_stream(int fd)
{
    struct stat status = {0};
    fstat(fd, &status);
    GString *text = g_string_sized_new(status.st_size);
    ssize_t count = pread(fd, text->str, status.st_size, 0);
    return g_string_set_size(text, MAX(count, 0));
}

static JxProgramResult collect(const JxProgram *program)
{
    int status = W_EXITCODE(125, 0);
    TEMP_FAILURE_RETRY(waitpid(program->pid, &status, 0));
    return (JxProgramResult){
        .status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
        .out = read_stream(program->streams[STDOUT_FILENO]),
        .err = read_stream(program->streams[STDERR_FILENO]),
    };
}

static void on_ended(void *data)
{
    JxProgram *program = data;
    JxProgramResult result = collect(program);
    /* What a program leaves behind on purpose may stay, such as git's credential cache. */
    if (program->kill_pipe[0] >= 0 && result.status < 128)
        fcntl(program->kill_pipe[0], F_SETFL, 0);
    program->done(&result, program->data);
    g_string_free(result.out, TRUE);
    g_string_free(result.err, TRUE);
    program_free(program);
}

static void on_timeout(void *data)
{
    const JxProgram *program = data;
    kill(program->pid, SIGKILL);
}

/* Kernels before 5.3 have no pidfd. */
static void poll_for_end(void *data)
{
    JxProgram *program = data;
    siginfo_t info = {0};
    if (waitid(P_PID, program->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && !info.si_pid)
        jx_after(&program->ended, 5, poll_for_end, program);
    else
        on_ended(program);
}

static bool spawn(JxProgram *program, const JxProgramCall *call, GError **error)
{
    int *streams = program->streams;
    const char *input = call->input ? call->input : "";
    if (streams[0] < 0 || streams[1] < 0 || streams[2] < 0 ||
        pwrite(streams[0], input, call->input_length ? call->input_length : strlen(input), 0) < 0 ||
        (call->own_session && pipe2(program->kill_pipe, O_CLOEXEC) != 0))
        return jx_fail_errno(error, "cannot run %s", call->argv[0]);

    g_auto(GStrv) env = jx_environment_with(call->env);
    g_autoptr(GError) cause = NULL;
    if (g_spawn_async_with_fds(call->folder, (char **)call->argv, env,
                               G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, prepare_child,
                               program, &program->pid, streams[0], streams[1], streams[2], &cause))
        return true;
    if (g_error_matches(cause, G_SPAWN_ERROR, G_SPAWN_ERROR_NOENT))
        return jx_fail(error, JX_ERROR_NOT_FOUND, "the program %s is not in PATH", call->argv[0]);
    return jx_fail(error, JX_ERROR_FAILED, "cannot run %s: %s", call->argv[0], cause->message);
}

JxProgram *jx_program_start(const JxProgramCall *call, JxProgramDone done, void *data,
                            GError **error)
{
    JxProgram *program = g_new(JxProgram, 1);
    *program = (JxProgram){.pidfd = -1, .kill_pipe = {-1, -1}, .done = done, .data = data};
    for (int i = 0; i < 3; i++)
        program->streams[i] = memfd_create("stream", MFD_CLOEXEC);
    if (!spawn(program, call, error)) {
        program_free(program);
        return NULL;
    }
    program->pidfd = (int)syscall(SYS_pidfd_open, program->pid, 0);
    if (program->pidfd >= 0)
        jx_when_readable(&program->ended, program->pidfd, on_ended, program);
    else
        jx_after(&program->ended, 0, poll_for_end, program);
    if (call->timeout_ms)
        jx_after(&program->timeout, call->timeout_ms, on_timeout, program);
    return program;
}

void jx_program_cancel(JxProgram *program)
{
    if (!program)
        return;
    kill(program->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(program->pid, NULL, 0));
    program_free(program);
}

typedef struct {
    const char *name;
    bool done;
    GString *out;
    GError **error;
} Waiter;

static void keep_output(const JxProgramResult *result, void *data)
{
    Waiter *waiter = data;
    waiter->done = true;
    if (result->status == 0)
        waiter->out = g_string_new_len(result->out->str, (gssize)result->out->len);
    else
        jx_fail(waiter->error, JX_ERROR_FAILED, "%s failed with exit code %d: %s", waiter->name,
                result->status, g_strstrip(result->err->str));
}

GString *jx_program_output(const JxProgramCall *call, GError **error)
{
    g_autoptr(JxPrivateLoop) loop = jx_private_loop_new();
    Waiter waiter = {.name = call->argv[0], .error = error};
    JxProgram *program =
        jx_worker_check(error) ? jx_program_start(call, keep_output, &waiter, error) : NULL;
    if (program && !jx_worker_wait(&waiter.done, error))
        jx_program_cancel(program);
    return waiter.out;
}

/* A descriptor is copied out of the way if another one takes its number before it is moved.
 * `copies`, which starts as zeros, gets those copies for the caller to close. */
static bool add_descriptors(posix_spawn_file_actions_t *actions, const JxLaunch *launch,
                            int *copies)
{
    for (int number = 0; number < launch->descriptor_count; number++) {
        int fd = launch->descriptors[number];
        if (fd >= 0 && fd < number) {
            fd = copies[number] = fcntl(fd, F_DUPFD_CLOEXEC, launch->descriptor_count);
            if (fd < 0)
                return false;
        }
        errno = fd < 0 ? posix_spawn_file_actions_addopen(actions, number, "/dev/null", O_RDWR, 0)
                       : posix_spawn_file_actions_adddup2(actions, fd, number);
        if (errno)
            return false;
    }
    errno = posix_spawn_file_actions_addclosefrom_np(actions, launch->descriptor_count);
    return !errno;
}

GPid jx_program_launch(const JxLaunch *launch)
{
    sigset_t blocked;
    (launch->is_detached ? sigfillset : sigemptyset)(&blocked);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK |
                                              (launch->is_detached ? POSIX_SPAWN_SETSID : 0));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    g_autofree int *copies = g_new0(int, launch->descriptor_count);
    pid_t pid = 0;
    int failure = add_descriptors(&actions, launch, copies)
                      ? posix_spawnp(&pid, launch->path, &actions, &attributes, launch->argv,
                                     launch->environment)
                      : errno;
    for (int i = 0; i < launch->descriptor_count; i++) {
        if (copies[i] > 0)
            close(copies[i]);
    }
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = failure;
    return failure ? 0 : pid;
}

void jx_append_shell_word(GString *line, const char *word)
{
    bool is_plain = *word && !strpbrk(word, " \t\n'\"\\$&|;<>()`");
    g_autofree char *quoted = is_plain ? NULL : g_shell_quote(word);
    g_string_append(g_string_append(line, line->len ? " " : ""), is_plain ? word : quoted);
}
