#include "unit.h"

#include "base/files.h"
#include "base/json.h"
#include "base/loop.h"
#include "base/owner.h"
#include "base/program.h"
#include "base/sink.h"
#include "base/text.h"
#include "base/tree.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static gint64 parsed(bool (*parse)(const char *, gint64 *, GError **), const char *text)
{
    gint64 value;
    return parse(text, &value, NULL) ? value : -1;
}

static void durations_sizes_and_signals(void **state)
{
    assert_int_equal(parsed(jx_parse_duration, "1h30m"), 5400000000000);
    assert_int_equal(parsed(jx_parse_duration, ".5"), 500000000);
    assert_int_equal(parsed(jx_parse_size, "10.24gb"), 10995116277);
    assert_int_equal(parsed(jx_parse_size, "2 KiB"), 2048);
    assert_int_equal(parsed(jx_parse_size, "+1e3m"), 1048576000);
    assert_int_equal(parsed(jx_parse_duration, "1e3"), -1);
    const char *bad[] = {"",   "-1",   "1x",   "inf", "0x10",
                         "1e", "1e30", "1m30", ".",   "9999999999999999999999"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        assert_int_equal(parsed(jx_parse_duration, bad[i]), -1);
        assert_int_equal(parsed(jx_parse_size, bad[i]), -1);
    }
    assert_int_equal(jx_parse_signal("sigterm"), SIGTERM);
    assert_int_equal(jx_parse_signal("SIGRTMIN+3"), SIGRTMIN + 3);
    assert_int_equal(jx_parse_signal("RTMAX+1"), 0);
    assert_int_equal(jx_parse_signal("TERMINATE"), 0);
}

static void what_is_formatted_parses_to_nearly_the_same(void **state)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    for (int i = 0; i < 5000; i++) {
        gint64 value = g_rand_int(chance) >> g_rand_int_range(chance, 0, 32);
        g_autofree char *duration = jx_format_duration(value);
        assert_in_range(parsed(jx_parse_duration, duration) / 1000000, value - value / 10, value);
        g_autofree char *size = jx_format_size(value);
        assert_in_range(parsed(jx_parse_size, size), value - value / 19, value + value / 19);
    }
}

static void nearest_matches(void **state)
{
    const char *names[] = {"network", "name", "needs", "timeout", "if", NULL};
    assert_string_equal(jx_nearest("netwrok", names), "network");
    assert_string_equal(jx_nearest("need", names), "needs");
    assert_string_equal(jx_nearest("timeout-minutes", names), "timeout");
    assert_null(jx_nearest("banana", names));
    assert_null(jx_nearest("zz", names));
}

static char *read_as_text(const char *bytes, size_t limit)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_true(jx_write_all(ends[1], bytes, strlen(bytes), "pipe", NULL));
    close(ends[1]);
    g_autoptr(GError) error = NULL;
    char *text = jx_read_text_fd(ends[0], "f", limit, &error);
    close(ends[0]);
    return text ? text : g_strdup(error->message);
}

static void text_loses_its_mark_and_faults_have_a_place(void **state)
{
    g_autofree char *marked = read_as_text("\xEF\xBB\xBFü", 100);
    assert_string_equal(marked, "ü");
    g_autofree char *latin = read_as_text("a\nü\xFC", 100);
    assert_true(g_str_has_prefix(latin, "f:2:2: "));
    g_autofree char *large = read_as_text("12345", 4);
    assert_non_null(strstr(large, "limit"));
}

static void an_owner_is_dead_only_with_proof(void **state)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_false(jx_owner_is_dead(jx_owner_self()));
    pid_t child = fork();
    if (!child)
        _exit(!jx_write_all(ends[1], jx_owner_self(), strlen(jx_owner_self()), "pipe", NULL));
    close(ends[1]);
    g_autofree char *owner = jx_read_text_fd(ends[0], "pipe", 1000, NULL);
    close(ends[0]);
    siginfo_t info;
    waitid(P_PID, child, &info, WEXITED | WNOWAIT);
    assert_true(jx_owner_is_dead(owner));
    waitpid(child, NULL, 0);
    assert_true(jx_owner_is_dead(owner));

    g_auto(GStrv) parts = g_strsplit(owner, ".", 0);
    g_autofree char *contained = g_strjoin(".", parts[0], parts[1], "1", parts[3], parts[4], NULL);
    assert_false(jx_owner_is_dead(contained));
    g_autofree char *rebooted = g_strjoin(".", parts[0], "0", parts[2], "1", "1", NULL);
    assert_true(jx_owner_is_dead(rebooted));
    g_autofree char *pid_used_again = g_strconcat(jx_owner_self(), "9-suffix", NULL);
    assert_true(jx_owner_is_dead(pid_used_again));
    assert_false(jx_owner_is_dead("nonsense"));
}

static void removing_a_tree_follows_no_link(void **state)
{
    g_autofree char *top = g_dir_make_tmp(NULL, NULL);
    const char *script = "mkdir -p kept tree/shut && touch kept/f tree/shut/f && chmod 0 tree/shut "
                         "&& ln -s ../kept tree/link && cat";
    JxProgramCall call = {(const char *[]){"sh", "-c", script, NULL}, .folder = top, .input = "in"};
    g_autoptr(GString) out = jx_program_output(&call, NULL);
    assert_string_equal(out->str, "in");
    g_autofree char *tree = g_build_filename(top, "tree", NULL);
    g_autofree char *kept = g_build_filename(top, "kept/f", NULL);
    assert_true(jx_remove_tree(tree, NULL));
    assert_false(g_file_test(tree, G_FILE_TEST_EXISTS));
    assert_true(g_file_test(kept, G_FILE_TEST_EXISTS));
    assert_true(jx_remove_tree(top, NULL));
}

typedef struct {
    int requests;
    bool done;
} Signals;

/* Lower numbers are delivered first, so SIGUSR1 comes after the echo. */
static void echo_first_signal(int number, void *data)
{
    Signals *signals = data;
    signals->done = number == SIGUSR1;
    if (!signals->done && ++signals->requests == 1) {
        raise(number);
        raise(SIGUSR1);
    }
}

static void the_echo_of_a_signal_is_no_second_signal(void **state)
{
    Signals signals = {0};
    /* A busy machine may delay an echo until it does count. */
    for (int round = 0; round < 50 && signals.requests != 1; round++) {
        JxSource *source = NULL;
        signals = (Signals){0};
        jx_when_signalled(&source, (const int[]){SIGINT, SIGUSR1, 0}, echo_first_signal, &signals);
        raise(SIGINT);
        jx_loop_run_until(&signals.done);
        jx_source_clear(&source);
    }
    assert_int_equal(signals.requests, 1);
}

static void note_failure(int error_number, void *failed)
{
    assert_int_equal(error_number, EPIPE);
    jx_set_flag(failed);
}

static void a_sink_never_blocks_and_keeps_the_order(void **state)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    bool failed = false;
    g_autoptr(JxSink) sink = jx_sink_new(ends[1], &(JxSinkEvents){.failed = note_failure}, &failed);
    guint32 count = 0;
    for (; !jx_sink_is_full(sink); count++)
        jx_sink_write(sink, &count, sizeof count);
    assert_false(fcntl(ends[1], F_GETFL) & O_NONBLOCK);
    for (guint32 expected = 0, got; expected < count; expected++) {
        if (expected % 1024 == 0)
            g_main_context_iteration(NULL, FALSE);
        assert_int_equal(read(ends[0], &got, sizeof got), sizeof got);
        assert_int_equal(got, expected);
    }

    close(ends[0]);
    jx_loop_run_until(&failed);
    assert_false(jx_sink_has_lost(sink));
    jx_sink_write(sink, "x", 1);
    assert_true(jx_sink_has_lost(sink));
    close(ends[1]);
}

static void *fail_to_allocate(size_t size)
{
    errno = ENOMEM;
    return NULL;
}

static void lack_of_memory_is_no_mistake_in_a_json_file(void **state)
{
    g_autofree char *path = NULL;
    JX_AUTO_FD int fd = g_file_open_tmp(NULL, &path, NULL);
    assert_true(jx_write_all(fd, "{}", 2, path, NULL));
    g_autoptr(GError) error = NULL;
    json_set_alloc_funcs(fail_to_allocate, free);
    assert_null(jx_json_load_file(path, 100, &error));
    json_set_alloc_funcs(malloc, free);
    unlink(path);
    assert_non_null(strstr(error->message, "not enough memory"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_sizes_and_signals),
        cmocka_unit_test(what_is_formatted_parses_to_nearly_the_same),
        cmocka_unit_test(nearest_matches),
        cmocka_unit_test(lack_of_memory_is_no_mistake_in_a_json_file),
        cmocka_unit_test(text_loses_its_mark_and_faults_have_a_place),
        cmocka_unit_test(an_owner_is_dead_only_with_proof),
        cmocka_unit_test(removing_a_tree_follows_no_link),
        cmocka_unit_test(the_echo_of_a_signal_is_no_second_signal),
        cmocka_unit_test(a_sink_never_blocks_and_keeps_the_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
