/* The life of a job, on a target that does only what each test tells it to. */
#include "job/job.h"

#include "spec/finish.h"
#include "spec/parse.h"
#include "unit.h"

#include <signal.h>

typedef struct {
    JxTargets *targets;
    JxMasker *masker;
    JxJob *job;
    GString *trace; /* what the target was asked to do, and what the observer heard */

    JxSandbox *sandbox;
    JxProcessEvents events;
    void *events_data;
    const JxProcessEnd *sandbox_end;
    JxSource *undoing;
    JxDone undone;
    void *undone_data;

    JxJobResult result;
    char *reason;
} Fake;

G_GNUC_PRINTF(2, 3) static void trace(const Fake *fake, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_string_append_printf(fake->trace, "%s%s", fake->trace->len ? ", " : "", text);
}

static void stop_process(void *fake, int signal, gint64 grace_ms)
{
    trace(fake, "stop %d", signal);
}

static void signal_process(void *fake, int signal)
{
    trace(fake, "signal %d", signal);
}

static JxSandboxProcess run(void *data, const JxSpawn *spawn, const JxProcessEvents *events,
                            void *events_data)
{
    static const struct JxSandboxProcessOps ops = {stop_process, signal_process};
    Fake *fake = data;
    fake->events = *events;
    fake->events_data = events_data;
    trace(fake, "run %s", spawn->argv[0]);
    return (JxSandboxProcess){&ops, fake};
}

static void close_sandbox(void *data)
{
    const Fake *fake = data;
    trace(fake, "close");
    jx_sandbox_undo(fake->sandbox, JX_ALL_KINDS, fake->sandbox_end);
}

static void open_sandbox(void *data, JxSandbox *sandbox)
{
    static const JxSandboxOps ops = {.run = run, .close = close_sandbox};
    Fake *fake = data;
    fake->sandbox = sandbox;
    sandbox->ops = &ops;
    sandbox->self = fake;
    jx_sandbox_record(sandbox, JX_RESOURCE_CONTAINER, NULL, -1);
    trace(fake, "open");
}

static void report_undone(void *data)
{
    const Fake *fake = data;
    fake->undone(NULL, fake->undone_data);
}

static void undo(void *data, JxRecord *record, const JxResource *resource, JxDone done,
                 void *done_data)
{
    Fake *fake = data;
    fake->undone = done;
    fake->undone_data = done_data;
    trace(fake, "undo");
    jx_after(&fake->undoing, 0, report_undone, fake);
}

static void on_output(JxStream stream, const char *bytes, size_t length, void *fake)
{
    trace(fake, "'%.*s'", (int)length, bytes);
}

static void on_notice(const char *text, void *fake)
{
    trace(fake, "notice");
}

static void on_done(const JxJobResult *result, void *data)
{
    Fake *fake = data;
    fake->result = *result;
    fake->reason = g_strdup(result->reason ? result->reason : "");
    trace(fake, "done %d", result->exit_code);
}

static int set_up(void **state)
{
    static const JxTargetOps ops = {.open = open_sandbox, .undo = undo};
    Fake *fake = *state = g_new0(Fake, 1);
    fake->targets = jx_targets_new(&(JxTargetSettings){0});
    for (size_t i = 0; i < JX_TARGET_COUNT; i++)
        fake->targets->of_kind[i] = (JxTarget){&ops, fake};
    fake->masker = jx_masker_new();
    fake->trace = g_string_new(NULL);
    return 0;
}

static int tear_down(void **state)
{
    g_autofree Fake *fake = *state;
    jx_targets_free(fake->targets);
    jx_masker_free(fake->masker);
    g_string_free(fake->trace, TRUE);
    g_free(fake->reason);
    return 0;
}

/* Runs the loop until as much has happened as `wanted` says, and compares the two. */
static void expect(const Fake *fake, const char *wanted)
{
    while (fake->trace->len < strlen(wanted) && g_str_has_prefix(wanted, fake->trace->str))
        g_main_context_iteration(NULL, TRUE);
    while (!*wanted && g_main_context_iteration(NULL, FALSE))
        continue;
    assert_string_equal(fake->trace->str, wanted);
    g_string_truncate(fake->trace, 0);
}

static Fake *start(void **state, const char *options)
{
    Fake *fake = *state;
    g_autofree char *line = g_strconcat(options, " image train", NULL);
    g_auto(GStrv) words = g_strsplit(g_strchug(line), " ", 0);
    JxSpec *spec = jx_spec_new();
    assert_true(jx_spec_parse(spec, (const char *const *)words, NULL));
    assert_true(jx_spec_finish(spec, NULL));
    JxObserver observer = {.output = on_output, .notice = on_notice};
    fake->job = jx_job_start(fake->targets, spec, fake->masker, &observer, on_done, fake);
    return fake;
}

static void let_run(const Fake *fake)
{
    jx_sandbox_opened(fake->sandbox, NULL);
    expect(fake, "run train");
    fake->sandbox->observer.phase(JX_PHASE_RUNNING, fake->sandbox->data);
}

static Fake *start_running(void **state, const char *options)
{
    Fake *fake = start(state, options);
    expect(fake, "open");
    let_run(fake);
    return fake;
}

static void end(const Fake *fake, JxProcessEnd how)
{
    fake->events.ended(&how, fake->events_data);
}

static void the_result_comes_after_the_masked_output_and_the_undoing(void **state)
{
    Fake *fake = start_running(state, "--secret TOKEN=hidden-value");
    fake->events.output(JX_STDOUT, "hidden-", 7, fake->events_data);
    fake->events.output(JX_STDOUT, "value", 5, fake->events_data);
    jx_job_signal(fake->job, SIGUSR1);
    end(fake, (JxProcessEnd){3});
    expect(fake, "'***', signal 10, close, undo, done 3");
    assert_string_equal(fake->reason, "");
}

static void each_attempt_has_a_sandbox_of_its_own(void **state)
{
    Fake *fake = start_running(state, "--retries 1");
    end(fake, (JxProcessEnd){1});
    expect(fake, "close, undo, notice, open");
    let_run(fake);
    end(fake, (JxProcessEnd){2});
    expect(fake, "close, undo, done 2");
    assert_int_equal(fake->result.attempts, 2);
}

static void a_final_error_is_not_tried_again(void **state)
{
    Fake *fake = start(state, "--retries 5");
    expect(fake, "open");
    g_autoptr(GError) error = g_error_new_literal(JX_ERROR, JX_ERROR_INVALID, "no such card");
    jx_sandbox_opened(fake->sandbox, error);
    expect(fake, "close, undo, done 125");
    assert_string_equal(fake->reason, "no such card");
}

static void a_cancel_before_the_start_opens_nothing(void **state)
{
    Fake *fake = start(state, "");
    jx_job_cancel(fake->job, SIGINT);
    expect(fake, "done 130");
    assert_true(fake->result.cancelled);
}

static void a_cancel_while_opening_runs_nothing(void **state)
{
    Fake *fake = start(state, "--retries 1");
    expect(fake, "open");
    jx_sandbox_opened(fake->sandbox, NULL);
    jx_job_cancel(fake->job, SIGTERM);
    expect(fake, "close, undo, done 143");
}

static void a_second_cancel_kills(void **state)
{
    Fake *fake = start_running(state, "--retries 1");
    jx_job_cancel(fake->job, SIGINT);
    jx_job_cancel(fake->job, SIGTERM);
    end(fake, (JxProcessEnd){137, SIGKILL, .stopped_by = JX_STOPPED_BY_CALLER});
    expect(fake, "stop 2, stop 9, close, undo, done 130");
}

static void a_command_that_ended_before_the_cancel_keeps_its_result(void **state)
{
    Fake *fake = start_running(state, "");
    jx_job_cancel(fake->job, SIGINT);
    end(fake, (JxProcessEnd){0});
    expect(fake, "stop 2, close, undo, done 0");
    assert_false(fake->result.cancelled);
}

static void a_time_out_stops_and_then_kills(void **state)
{
    Fake *fake = start_running(state, "--timeout 1ms --stop-timeout 1 --stop-signal USR1");
    expect(fake, "stop 10");
    expect(fake, "stop 9");
    end(fake, (JxProcessEnd){137, SIGKILL, .stopped_by = JX_STOPPED_BY_CALLER});
    expect(fake, "notice, close, undo, done 124");
    assert_true(fake->result.timed_out);
}

static void a_time_out_that_the_sandbox_saw_first_counts(void **state)
{
    Fake *fake = start_running(state, "--timeout 1h");
    end(fake, (JxProcessEnd){0, .stopped_by = JX_STOPPED_BY_TIME_LIMIT});
    expect(fake, "close, undo, done 124");
}

static void silence_ends_the_job(void **state)
{
    Fake *fake = start_running(state, "--idle-timeout 1ms");
    expect(fake, "stop 15");
    end(fake, (JxProcessEnd){0, .stopped_by = JX_STOPPED_BY_CALLER});
    expect(fake, "close, undo, done 124");
    assert_non_null(strstr(fake->reason, "--idle-timeout"));
}

static void a_job_that_an_outsider_stopped_is_no_success(void **state)
{
    Fake *fake = start_running(state, "");
    end(fake, (JxProcessEnd){0, .stopped_by = JX_STOPPED_BY_OUTSIDER, .stop_signal = SIGTERM});
    expect(fake, "close, undo, done 143");
}

static void the_end_of_the_sandbox_explains_a_lost_command(void **state)
{
    Fake *fake = start_running(state, "");
    fake->sandbox_end = &(JxProcessEnd){137, .out_of_memory = true};
    end(fake, (JxProcessEnd){JX_EXIT_FAILURE, .failure = "it hung up", .lost = true});
    expect(fake, "close, undo, done 137");
    assert_non_null(strstr(fake->reason, "out of memory"));
}

static void a_paused_job_does_not_start(void **state)
{
    Fake *fake = start(state, "");
    jx_job_pause(fake->job, true);
    expect(fake, "open");
    jx_sandbox_opened(fake->sandbox, NULL);
    expect(fake, "");
    jx_job_pause(fake->job, false);
    expect(fake, "run train");
    end(fake, (JxProcessEnd){0});
    expect(fake, "close, undo, done 0");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    /* A state folder that cannot be made must not matter, and nothing is left behind. */
    g_setenv("XDG_STATE_HOME", "/dev/null", TRUE);
    const struct CMUnitTest tests[] = {
        TEST(the_result_comes_after_the_masked_output_and_the_undoing),
        TEST(each_attempt_has_a_sandbox_of_its_own),
        TEST(a_final_error_is_not_tried_again),
        TEST(a_cancel_before_the_start_opens_nothing),
        TEST(a_cancel_while_opening_runs_nothing),
        TEST(a_second_cancel_kills),
        TEST(a_command_that_ended_before_the_cancel_keeps_its_result),
        TEST(a_time_out_stops_and_then_kills),
        TEST(a_time_out_that_the_sandbox_saw_first_counts),
        TEST(silence_ends_the_job),
        TEST(a_job_that_an_outsider_stopped_is_no_success),
        TEST(the_end_of_the_sandbox_explains_a_lost_command),
        TEST(a_paused_job_does_not_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
