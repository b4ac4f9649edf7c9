#include "unit.h"

#include "base/files.h"
#include "base/loop.h"
#include "base/program.h"
#include "base/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

typedef struct {
    GString *seen;
    bool done;
    int gate[2];
    const char *script;
    int freed; /* atomic */
} Task;

static bool log_and_fail(void *task, GError **error)
{
    jx_worker_log("one\n%d", 1);
    jx_worker_log("two");
    return jx_fail(error, JX_ERROR_DENIED, "no");
}

static void on_line(const char *line, void *data)
{
    g_string_append_printf(((Task *)data)->seen, "%s;", line);
}

static void on_done(const GError *error, void *data)
{
    Task *task = data;
    g_string_append(task->seen, error->message);
    task->done = true;
}

static void note_freed(void *task)
{
    g_atomic_int_set(&((Task *)task)->freed, true);
}

static void lines_come_before_the_result(void **state)
{
    g_autoptr(GString) seen = g_string_new(NULL);
    Task task = {seen};
    JxWorker *worker = NULL;
    jx_worker_start(&worker, &(JxWorkerType){log_and_fail, on_line, on_done, note_freed}, &task);
    jx_loop_run_until(&task.done);
    assert_string_equal(seen->str, "one 1;two;no");
    assert_true(!worker && task.freed);
}

static bool read_gate(void *task, GError **error)
{
    return read(((Task *)task)->gate[0], &(char){0}, 1) >= 0;
}

static void a_cancel_does_not_wait_for_a_stuck_thread(void **state)
{
    static Task task;
    assert_int_equal(pipe(task.gate), 0);
    JxWorker *worker = NULL;
    jx_worker_start(&worker, &(JxWorkerType){read_gate, NULL, on_done, note_freed}, &task);
    jx_worker_cancel(&worker);
    assert_false(g_atomic_int_get(&task.freed));
    close(task.gate[1]);
    while (!g_atomic_int_get(&task.freed))
        g_thread_yield();
    assert_false(task.done);
}

static bool run_script(void *task, GError **error)
{
    const char *argv[] = {"sh", "-c", ((Task *)task)->script, NULL};
    return jx_program_output(&(JxProgramCall){argv, .own_session = true}, error) != NULL;
}

static void a_cancel_kills_all_that_a_program_started(void **state)
{
    static Task task;
    assert_int_equal(pipe2(task.gate, O_CLOEXEC), 0);
    g_autofree char *script =
        g_strdup_printf("(echo; exec sleep 600) >/proc/%d/fd/%d & wait", getpid(), task.gate[1]);
    task.script = script;
    JxWorker *worker = NULL;
    jx_worker_start(&worker, &(JxWorkerType){run_script, NULL, on_done}, &task);
    assert_int_equal(read(task.gate[0], &(char){0}, 1), 1);
    close(task.gate[1]);
    jx_worker_cancel(&worker);
    assert_int_equal(poll(&(struct pollfd){task.gate[0], POLLIN}, 1, 30000), 1);
}

static bool write_for_ever(int fd, void *data, GError **error)
{
    while (jx_write_all(fd, "bytes", 5, "the pipe", error))
        continue;
    return false;
}

static bool refuse(int fd, void *data, GError **error)
{
    return jx_fail(error, JX_ERROR_DENIED, "refused");
}

static bool read_all_and_fail(int fd, void *data, GError **error)
{
    while (read(fd, &(char){0}, 1) > 0)
        continue;
    return jx_fail(error, JX_ERROR_FAILED, "cut short");
}

static void a_pipe_reports_the_end_that_failed_first(void **state)
{
    g_autoptr(GError) of_reader = NULL;
    g_autoptr(GError) of_writer = NULL;
    assert_false(jx_worker_pipe(write_for_ever, refuse, NULL, &of_reader));
    assert_false(jx_worker_pipe(refuse, read_all_and_fail, NULL, &of_writer));
    assert_string_equal(of_reader->message, "refused");
    assert_string_equal(of_writer->message, "refused");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_come_before_the_result),
        cmocka_unit_test(a_cancel_does_not_wait_for_a_stuck_thread),
        cmocka_unit_test(a_cancel_kills_all_that_a_program_started),
        cmocka_unit_test(a_pipe_reports_the_end_that_failed_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
