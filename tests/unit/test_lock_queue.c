#include "unit.h"

#include "base/files.h"
#include "base/tree.h"
#include "lockqueue/lock_queue.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static int make_folder(void **state)
{
    *state = g_dir_make_tmp(NULL, NULL);
    g_autofree char *runtime = g_build_filename(*state, "run", NULL);
    return !g_setenv("JOBEXEC_RUNTIME_DIR", runtime, TRUE);
}

static int remove_folder(void **state)
{
    g_autofree char *folder = *state;
    return !jx_remove_tree(folder, NULL);
}

static JxLock *join(JxLockQueue *queue, int number)
{
    json_auto_t *record = json_pack("{si}", "number", number);
    JxLock *lock = jx_lock_queue_join(queue, record, NULL);
    assert_non_null(lock);
    return lock;
}

/* The members' numbers as the digits of one number. */
static gint64 members(JxLockQueue *queue)
{
    g_autoptr(GPtrArray) entries = jx_lock_queue_list(queue, NULL);
    gint64 digits = 0;
    for (guint i = 0; i < entries->len; i++)
        digits =
            digits * 10 + jx_json_integer(((JxLockEntry *)entries->pdata[i])->record, "number");
    return digits;
}

static void entries_keep_their_order_and_leave_no_file(void **state)
{
    mode_t mask = umask(077);
    g_autoptr(JxLockQueue) queue = jx_lock_queue_open("a", NULL);
    g_autoptr(JxLockQueue) other = jx_lock_queue_open("a-b", NULL);
    umask(mask);
    struct stat status;
    assert_int_equal(stat(jx_runtime_folder(), &status), 0);
    assert_int_equal(status.st_mode & 07777, 01777);

    JxLock *locks[] = {join(queue, 3), join(queue, 1), join(other, 9), join(queue, 2)};
    assert_int_equal(members(queue), 312);
    g_clear_pointer(&locks[1], jx_lock_free);
    assert_int_equal(members(queue), 32);
    for (size_t i = 0; i < G_N_ELEMENTS(locks); i++)
        jx_lock_free(locks[i]);
    assert_int_equal(rmdir(jx_runtime_folder()), 0);
}

typedef struct {
    JxLockQueue *queue;
    bool empty;
} Watcher;

static void look(void *data)
{
    Watcher *watcher = data;
    watcher->empty = !members(watcher->queue);
}

static void a_forked_copy_holds_the_entry_until_it_is_killed(void **state)
{
    g_autoptr(JxLockQueue) queue = jx_lock_queue_open("a", NULL);
    JxLock *lock = join(queue, 1);
    pid_t copy = fork();
    if (copy == 0) {
        sleep(60);
        _exit(0);
    }
    jx_lock_free(lock);
    assert_int_equal(members(queue), 1);

    Watcher watcher = {queue};
    JxLockWatch *watch = jx_lock_watch_new("a", look, &watcher);
    kill(copy, SIGKILL);
    jx_loop_run_until(&watcher.empty);
    jx_lock_watch_free(watch);
    waitpid(copy, NULL, 0);
    assert_int_equal(rmdir(jx_runtime_folder()), 0);
}

static void a_copy_releases_the_entry_while_its_owner_keeps_it_open(void **state)
{
    g_autoptr(JxLockQueue) queue = jx_lock_queue_open("a", NULL);
    JxLock *lock = join(queue, 1);
    pid_t copy = fork();
    if (copy == 0) {
        jx_lock_release(jx_lock_descriptor(lock));
        _exit(0);
    }
    waitpid(copy, NULL, 0);
    /* The file's removal is what wakes the waiters. */
    g_autoptr(GDir) files = g_dir_open(jx_runtime_folder(), 0, NULL);
    assert_null(g_dir_read_name(files));

    JxLock *next = join(queue, 2);
    jx_lock_release(jx_lock_descriptor(lock));
    jx_lock_release(-1);
    jx_lock_free(lock);
    assert_int_equal(members(queue), 2);
    jx_lock_free(next);
}

static void opening_removes_the_dead_of_any_queue_and_nothing_else(void **state)
{
    const char *const names[] = {"jobexec.b.000000000000000001-ffffffffffff", "jobexec.b.notes"};
    assert_true(jx_make_folder(jx_runtime_folder(), NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *path = g_build_filename(jx_runtime_folder(), names[i], NULL);
        assert_true(jx_replace_file(path, "{}", 2, NULL));
        jx_lock_queue_close(jx_lock_queue_open("a", NULL));
        assert_int_equal(g_file_test(path, G_FILE_TEST_EXISTS), i == 1);
    }
}

static void a_clock_that_went_back_jumps_no_queue(void **state)
{
    g_autoptr(JxLockQueue) queue = jx_lock_queue_open("a", NULL);
    JxLock *first = join(queue, 1);
    g_autofree char *now = g_strconcat(jx_runtime_folder(), "/jobexec.a.", jx_lock_id(first), NULL);
    g_autofree char *future =
        g_strconcat(jx_runtime_folder(), "/jobexec.a.900000000000000000-ffffffffffff", NULL);
    assert_int_equal(rename(now, future), 0);
    JxLock *second = join(queue, 2);
    assert_int_equal(members(queue), 12);
    jx_lock_free(first);
    jx_lock_free(second);
}

typedef struct {
    atomic_int inside, firsts, clashes;
} Tally;

static void contend(Tally *tally)
{
    JxLockQueue *queue = jx_lock_queue_open("a", NULL);
    for (int i = 0; i < 300; i++) {
        JxLock *lock = join(queue, 1);
        g_autoptr(GPtrArray) entries = jx_lock_queue_list(queue, NULL);
        if (g_str_equal(((JxLockEntry *)entries->pdata[0])->id, jx_lock_id(lock))) {
            tally->clashes += tally->inside++;
            tally->firsts++;
            g_usleep(100);
            tally->inside--;
        }
        jx_lock_free(lock);
    }
    _exit(0);
}

static void only_one_process_is_ever_first(void **state)
{
    Tally *tally =
        mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 6; i++) {
        if (fork() == 0)
            contend(tally);
    }
    for (int status; wait(&status) > 0;)
        assert_int_equal(status, 0);
    assert_true(tally->firsts > 0);
    assert_int_equal(tally->clashes, 0);
    munmap(tally, sizeof *tally);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(entries_keep_their_order_and_leave_no_file),
        IN_FOLDER(a_forked_copy_holds_the_entry_until_it_is_killed),
        IN_FOLDER(a_copy_releases_the_entry_while_its_owner_keeps_it_open),
        IN_FOLDER(opening_removes_the_dead_of_any_queue_and_nothing_else),
        IN_FOLDER(a_clock_that_went_back_jumps_no_queue),
        IN_FOLDER(only_one_process_is_ever_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
