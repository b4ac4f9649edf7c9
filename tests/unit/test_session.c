/* The real supervisor, on the host. */
#include "unit.h"

#include "base/loop.h"
#include "keeper/all_targets.h"
#include "sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

typedef struct {
    JxProcess *process;
    GString *out, *err;
    bool has_line, done;
    JxProcessEnd end;
    char *failure;
} Run;

static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    Run *run = data;
    g_string_append_len(stream == JX_STDOUT ? run->out : run->err, bytes, (gssize)length);
    run->has_line = memchr(bytes, '\n', length);
}

static void on_ended(const JxProcessEnd *end, void *data)
{
    Run *run = data;
    run->end = *end;
    run->failure = g_strdup(end->failure);
    run->done = true;
}

static void run_free(Run *run)
{
    g_string_free(run->out, TRUE);
    g_string_free(run->err, TRUE);
    g_free(run->failure);
    g_free(run);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Run, run_free)

static Run *start(JxSession *session, JxSpawn spawn, const char *script)
{
    const char *argv[] = {"sh", "-c", script, NULL};
    spawn.argv = script ? argv : spawn.argv;
    Run *run = g_new0(Run, 1);
    run->out = g_string_new(NULL);
    run->err = g_string_new(NULL);
    run->process = jx_process_spawn(session, &spawn, &(JxProcessEvents){on_output, on_ended}, run);
    return run;
}

static Run *finish(JxSession *session, JxSpawn spawn, const char *script)
{
    Run *run = start(session, spawn, script);
    jx_loop_run_until(&run->done);
    return run;
}

static pid_t printed_pid(Run *run)
{
    jx_loop_run_until(&run->has_line);
    return (pid_t)strtol(run->out->str, NULL, 10);
}

static bool ends_soon(pid_t pid)
{
    for (int i = 0; i < 2000 && kill(pid, 0) == 0; i++)
        g_usleep(10000);
    return kill(pid, 0) != 0 && errno == ESRCH;
}

static JxTargets *targets;
static JxSandbox *sandbox;

static void on_opened(const GError *error, void *done)
{
    jx_set_flag(done);
}

static void on_closed(const JxProcessEnd *end, void *done)
{
    jx_set_flag(done);
}

static int open_session(void **state)
{
    bool done = false;
    targets = jx_all_targets(&(JxTargetSettings){0});
    JxSandboxRequest request = {JX_TARGET_HOST, JX_USE_MANY, .record = jx_record_new(NULL)};
    sandbox = jx_sandbox_open(targets, &request, NULL, on_opened, &done);
    jx_loop_run_until(&done);
    *state = sandbox->session;
    return *state ? 0 : -1;
}

static int free_session(void **state)
{
    bool done = false;
    JxRecord *record = sandbox->request.record;
    jx_sandbox_close(sandbox, on_closed, &done);
    jx_loop_run_until(&done);
    jx_record_close(record);
    jx_targets_free(targets);
    return 0;
}

static void streams_environment_and_status(void **state)
{
    JxSpawn spawn = {.env = (const char *[]){"A=1 2", "HOME", NULL}, .folder = "/usr"};
    g_autoptr(Run) run = finish(*state, spawn, "echo $A ${HOME-none} $PWD; echo e >&2; exit 7");
    assert_string_equal(run->out->str, "1 2 none /usr\n");
    assert_string_equal(run->err->str, "e\n");
    assert_int_equal(run->end.code, 7);
    assert_null(run->failure);

    g_autoptr(Run) signals = finish(*state, (JxSpawn){0}, "exec grep SigIgn /proc/self/status");
    assert_string_equal(signals->out->str, "SigIgn:\t0000000000000000\n");

    g_autoptr(Run) killed = finish(*state, (JxSpawn){0}, "kill -USR1 $$");
    assert_int_equal(killed->end.signal, SIGUSR1);
    assert_int_equal(killed->end.code, 128 + SIGUSR1);
}

static void failures_to_start(void **state)
{
    g_autoptr(Run) missing = finish(*state, (JxSpawn){.argv = (const char *[]){"?", NULL}}, NULL);
    assert_int_equal(missing->end.code, 127);
    assert_non_null(strstr(missing->failure, "not found"));

    g_autoptr(Run) folder = finish(*state, (JxSpawn){.argv = (const char *[]){"/", NULL}}, NULL);
    assert_int_equal(folder->end.code, 126);

    g_autoptr(Run) nowhere = finish(*state, (JxSpawn){.folder = "/no/such"}, "true");
    assert_non_null(strstr(nowhere->failure, "/no/such"));
}

static void input_is_relayed_until_its_reader_stops(void **state)
{
    int zeros = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    JxSpawn spawn = {.has_input = true, .input_fd = zeros};
    g_autoptr(Run) run = finish(*state, spawn, "head -c 5000000");
    close(zeros);
    assert_int_equal(run->out->len, 5000000);
}

static void a_terminal_has_its_size_and_loses_nothing(void **state)
{
    JxSpawn spawn = {.tty = true, .window = {30, 100}};
    g_autoptr(Run) run = finish(*state, spawn, "stty size; head -c 3000000 /dev/zero");
    assert_string_equal(run->out->str, "30 100\r\n");
    assert_int_equal(run->out->len, 3000008);
}

static void a_paused_process_can_be_killed(void **state)
{
    for (int tty = 0; tty < 2; tty++) {
        g_autoptr(Run) run = start(*state, (JxSpawn){.tty = tty}, "exec yes");
        jx_loop_run_until(&run->has_line);
        jx_process_pause(run->process, true);
        run_free(finish(*state, (JxSpawn){0}, "sleep 0.2"));
        jx_process_signal(run->process, SIGTERM);
        jx_loop_run_until(&run->done);
        assert_int_equal(run->end.signal, SIGTERM);
        assert_true(run->out->len < 3000000);
    }
}

#define DAEMON "(setsid sh -c 'echo $$; exec sleep 100 >/dev/null' 2>&- &)"

/* qemu-user refuses the call by which a supervisor adopts a daemon. */
static void need_subreapers(void)
{
    if (prctl(PR_SET_CHILD_SUBREAPER, 0) != 0)
        skip();
}

static void killing_a_step_spares_earlier_daemons(void **state)
{
    need_subreapers();
    g_autoptr(Run) first = finish(*state, (JxSpawn){0}, DAEMON);
    g_autoptr(Run) second = start(*state, (JxSpawn){0}, DAEMON "; sleep 100");
    pid_t doomed = printed_pid(second);
    jx_process_stop(second->process, SIGKILL, 0);
    jx_loop_run_until(&second->done);
    assert_true(ends_soon(doomed));
    assert_int_equal(kill(printed_pid(first), 0), 0);

    run_free(finish(*state, (JxSpawn){.main = true}, "true"));
    assert_int_equal(kill(printed_pid(first), 0), -1);
}

static void hanging_up_ends_even_the_stubborn(void **state)
{
    need_subreapers();
    g_autoptr(Run) run = start(*state, (JxSpawn){0}, "trap '' TERM; " DAEMON "; sleep 100");
    pid_t pid = printed_pid(run);
    jx_session_free(g_steal_pointer(&sandbox->session));
    assert_true(ends_soon(pid));
}

static void a_lost_supervisor_is_never_a_success(void **state)
{
    g_autoptr(Run) run = finish(*state, (JxSpawn){0}, "kill -KILL $PPID");
    assert_true(run->end.lost);
    assert_int_equal(run->end.code, 125);

    g_autoptr(Run) later = finish(*state, (JxSpawn){0}, "true");
    assert_true(later->end.lost);
}

#define WITH_SESSION(test) cmocka_unit_test_setup_teardown(test, open_session, free_session)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_SESSION(streams_environment_and_status),
        WITH_SESSION(failures_to_start),
        WITH_SESSION(input_is_relayed_until_its_reader_stops),
        WITH_SESSION(a_terminal_has_its_size_and_loses_nothing),
        WITH_SESSION(a_paused_process_can_be_killed),
        WITH_SESSION(killing_a_step_spares_earlier_daemons),
        WITH_SESSION(hanging_up_ends_even_the_stubborn),
        WITH_SESSION(a_lost_supervisor_is_never_a_success),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
