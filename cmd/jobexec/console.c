#include "console.h"

#include "args/args.h"
#include "base/caller.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/loop.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LAST_WORDS_MS = 300, /* a job whose reader left after its last line may be about to end */
    STALL_MS = 2000,
};

typedef struct {
    JxConsole *console;
    JxSink *sink;
    int failure;
    bool mid_line;
} Stream;

struct JxConsole {
    Stream streams[2];
    Stream *out, *err; /* the same, for 2>&1 */
    JxConsoleEvents events;
    void *data;
    JxSource *signals, *timer;
    bool paused, cut_off, signalled;
    bool finishing, finished;
    int interruption;
};

/* This is about the whole process, as its standard streams are. */
static char *unsure_words;

void jx_set_unsure_words(const char *words)
{
    g_free(unsure_words);
    unsure_words = g_strdup(words ? words : jx_caller_value(JX_CALLER_UNSURE, ""));
}

void jx_mask_unsure_words(JxMasker *masker)
{
    if (!unsure_words)
        return;
    g_autofree char *words = unsure_words, *masked = jx_masker_apply(masker, words);
    unsure_words = g_strconcat(words, " ", masked, NULL);
}

char *jx_safe_message(const char *text)
{
    return jx_hide_unsure_words(text, unsure_words);
}

static bool has_lost(const JxConsole *console)
{
    return jx_sink_has_lost(console->out->sink) || jx_sink_has_lost(console->err->sink);
}

static void cut_off(void *data)
{
    JxConsole *console = data;
    if (console->cut_off || console->signalled)
        return;
    console->cut_off = true;
    console->events.cancel(SIGPIPE, console->data);
}

static void review(JxConsole *console)
{
    JxSink *out = console->out->sink, *err = console->err->sink;
    if (console->finishing) {
        console->finished |= jx_sink_is_empty(out) && jx_sink_is_empty(err);
        return;
    }
    if (!console->cut_off && has_lost(console))
        jx_after(&console->timer, 0, cut_off, console);
    bool full = jx_sink_is_full(out) || jx_sink_is_full(err);
    if (full != console->paused) {
        console->paused = full;
        console->events.pause(full, console->data);
    }
}

static void on_drained(void *data)
{
    const Stream *stream = data;
    review(stream->console);
}

static void on_failed(int error_number, void *data)
{
    Stream *stream = data;
    JxConsole *console = stream->console;
    stream->failure = error_number;
    if (error_number != EPIPE) {
        g_autofree char *text =
            g_strconcat("cannot write the output: ", g_strerror(error_number), NULL);
        jx_console_notice(console, text);
    }
    if (stream == console->out && !console->finishing)
        jx_after(&console->timer, LAST_WORDS_MS, cut_off, console);
    review(console);
}

static void on_signal(int number, void *data)
{
    JxConsole *console = data;
    if (number != SIGINT && number != SIGTERM && number != SIGHUP) {
        if (console->events.signal && !console->finishing)
            console->events.signal(number, console->data);
        return;
    }
    console->signalled = true;
    if (console->finishing) {
        console->interruption = number;
        console->finished = true;
    } else {
        console->events.cancel(number, console->data);
    }
}

static Stream *open_stream(JxConsole *console, int fd)
{
    Stream *stream = &console->streams[fd - STDOUT_FILENO];
    stream->console = console;
    stream->sink = jx_sink_new(fd, &(JxSinkEvents){on_drained, on_failed}, stream);
    return stream;
}

JxConsole *jx_console_new(const JxConsoleEvents *events, void *data)
{
    JxConsole *console = g_new(JxConsole, 1);
    *console = (JxConsole){.events = *events, .data = data};
    console->out = open_stream(console, STDOUT_FILENO);
    console->err = jx_same_stream(STDOUT_FILENO, STDERR_FILENO)
                       ? console->out
                       : open_stream(console, STDERR_FILENO);
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGWINCH, SIGQUIT, SIGUSR1, SIGUSR2, 0};
    jx_when_signalled(&console->signals, numbers, on_signal, console);
    return console;
}

static void stop_waiting(void *data)
{
    JxConsole *console = data;
    console->finished = true;
}

int jx_console_finish(JxConsole *console, int code, bool stopped)
{
    console->finishing = true;
    jx_source_clear(&console->timer);
    /* A failure of the last write is reported on the next turn. */
    g_main_context_iteration(NULL, FALSE);
    if (stopped)
        jx_after(&console->timer, STALL_MS, stop_waiting, console);
    review(console);
    jx_loop_run_until(&console->finished);

    int failure = console->out->failure ? console->out->failure : console->err->failure;
    if (console->interruption && !stopped)
        code = JX_EXIT_SIGNAL + console->interruption;
    else if (has_lost(console) && (!stopped || console->cut_off))
        code = failure == EPIPE ? JX_EXIT_SIGNAL + SIGPIPE : JX_EXIT_FAILURE;
    jx_source_clear(&console->signals);
    jx_source_clear(&console->timer);
    jx_sink_free(console->streams[0].sink);
    jx_sink_free(console->streams[1].sink);
    g_free(console);
    return code;
}

void jx_console_write(JxConsole *console, JxStream stream, const char *bytes, size_t length)
{
    Stream *target = stream == JX_STDOUT ? console->out : console->err;
    if (length)
        target->mid_line = bytes[length - 1] != '\n';
    jx_sink_write(target->sink, bytes, length);
    review(console);
}

static void write_line(JxConsole *console, const char *prefix, const char *text)
{
    Stream *err = console->err;
    /* Our own words are no reason to end the job. */
    if (!err->failure)
        jx_sink_printf(err->sink, "%s%s%s\n", err->mid_line ? "\n" : "", prefix, text);
    err->mid_line = false;
}

void jx_console_notice(JxConsole *console, const char *text)
{
    write_line(console, "jobexec: ", text);
}

char *jx_error_annotation(const char *text)
{
    if (!jx_in_github_actions())
        return NULL;
    g_autoptr(GString) escaped = g_string_new(text);
    g_string_replace(escaped, "%", "%25", 0);
    g_string_replace(escaped, "\r", "%0D", 0);
    g_string_replace(escaped, "\n", "%0A", 0);
    return g_strconcat("::error title=jobexec::", escaped->str, NULL);
}

void jx_console_annotate(JxConsole *console, const char *text)
{
    g_autofree char *line = jx_error_annotation(text);
    if (line)
        write_line(console, "", line);
}

JxSink *jx_console_sink(JxConsole *console, JxStream stream)
{
    return (stream == JX_STDOUT ? console->out : console->err)->sink;
}

bool jx_console_is_merged(const JxConsole *console)
{
    return console->out == console->err;
}

bool jx_check_input(bool tty, GError **error)
{
    /* The job would take it for an empty input. */
    struct stat status;
    if (fstat(STDIN_FILENO, &status) == 0 && S_ISDIR(status.st_mode))
        return jx_fail(error, JX_ERROR_INVALID, "-i: stdin is a folder");
    return !tty || isatty(STDIN_FILENO) ||
           jx_fail(error, JX_ERROR_INVALID,
                   "-it: the input device is not a TTY; leave out -i or -t");
}
