#include "workflow/steps/debug_shell.h"

#include "base/sink.h"
#include "base/text.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    TICK_MS = 50
};

/* With no start-up files, so that the variables are the step's own. */
static const char *const SHELL[] = {
    "sh", "-c", "command -v bash >/dev/null && exec bash --norc -i; exec sh -i", NULL};

struct JxDebugShell {
    JxStep *step;
    JxSession *session;
    JxSpawn failed;
    GQueue *queue;
    bool abandoned;
    JxSource *turn;
    JxDebugShellDone done;
    void *data;

    /* While it has the terminal. */
    JxSink *screen;
    JxMaskStream *masked;
    JxRawMode *raw_mode;
    JxProcess *process;
    JxWindow window;
    JxSource *tick, *answer;
};

static void take_terminal(void *data);

static void announce_terminal(const JxDebugShell *shell, bool taken)
{
    const JxRunningJob *job = shell->step->job;
    job->events.terminal(taken, job->data);
}

static void finish(JxDebugShell *shell, JxDebugShellChoice choice)
{
    jx_source_clear(&shell->answer);
    if (shell->screen) {
        jx_mask_stream_free(shell->masked);
        jx_sink_free(shell->screen);
        announce_terminal(shell, false);
    }
    bool was_first = g_queue_peek_head(shell->queue) == shell;
    g_queue_remove(shell->queue, shell);
    JxDebugShell *next = g_queue_peek_head(shell->queue);
    if (was_first && next && !next->abandoned)
        jx_after(&next->turn, 0, take_terminal, next);

    JxDebugShell ended = *shell;
    g_free(shell);
    ended.done(choice, ended.data);
}

static void give_up(void *data)
{
    finish(data, JX_CHOICE_STOP);
}

static void say(JxDebugShell *shell, const char *text)
{
    jx_mask_stream_write(shell->masked, text, strlen(text));
    jx_mask_stream_flush(shell->masked);
}

static void ask(JxDebugShell *shell)
{
    say(shell, "jobexec: [r]etry the step, [g]o on with the next, or [s]top? ");
}

static void on_answer(void *data)
{
    JxDebugShell *shell = data;
    char line[256] = "";
    if (read(STDIN_FILENO, line, sizeof line - 1) <= 0) {
        say(shell, "\n");
        give_up(shell);
        return;
    }
    switch (g_ascii_tolower(g_strchug(line)[0])) {
    case 'r':
        finish(shell, JX_CHOICE_RETRY);
        break;
    case 'g':
    case 'c':
        finish(shell, JX_CHOICE_GO_ON);
        break;
    case 's':
    case 'q':
        give_up(shell);
        break;
    default:
        ask(shell);
    }
}

static void on_shell_ended(const JxProcessEnd *end, void *data)
{
    JxDebugShell *shell = data;
    shell->process = NULL;
    jx_source_clear(&shell->tick);
    g_clear_pointer(&shell->raw_mode, jx_raw_mode_free);
    if (shell->abandoned) {
        give_up(shell);
        return;
    }
    if (end->failure) {
        g_autofree char *cause = jx_printable(end->failure);
        g_autofree char *text = g_strdup_printf("jobexec: there is no shell: %s\n", cause);
        say(shell, text);
    }
    ask(shell);
    jx_when_readable(&shell->answer, STDIN_FILENO, on_answer, shell);
}

/* The masker must not sit on a typed letter that could begin a secret. Signals belong to cmd/, so
 * a change of the window is looked for here too. */
static void on_tick(void *data)
{
    JxDebugShell *shell = data;
    jx_mask_stream_flush(shell->masked);
    JxWindow window = jx_terminal_window(STDERR_FILENO);
    if (window.rows != shell->window.rows || window.columns != shell->window.columns)
        jx_process_resize(shell->process, shell->window = window);
    jx_after(&shell->tick, TICK_MS, on_tick, shell);
}

static void on_shell_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    JxDebugShell *shell = data;
    jx_mask_stream_write(shell->masked, bytes, length);
    jx_process_pause(shell->process, jx_sink_is_full(shell->screen) && !shell->abandoned);
    jx_after(&shell->tick, TICK_MS, on_tick, shell);
}

static void show(const char *bytes, size_t length, void *data)
{
    const JxDebugShell *shell = data;
    jx_sink_write(shell->screen, bytes, length);
}

static void on_drained(void *data)
{
    const JxDebugShell *shell = data;
    if (shell->process)
        jx_process_pause(shell->process, false);
}

static void start_shell(JxDebugShell *shell)
{
    static const JxProcessEvents events = {on_shell_output, on_shell_ended};
    const char *terminal = g_getenv("TERM");
    g_auto(GStrv) env = g_environ_setenv(g_strdupv((char **)shell->failed.env), "TERM",
                                         terminal ? terminal : "xterm", FALSE);
    shell->window = jx_terminal_window(STDERR_FILENO);
    shell->raw_mode = jx_raw_mode_new(STDIN_FILENO);
    JxSpawn spawn = {
        .argv = SHELL,
        .env = (const char *const *)env,
        .folder = shell->failed.folder,
        .has_input = true,
        .input_fd = STDIN_FILENO,
        .tty = true,
        .window = shell->window,
    };
    shell->process = jx_process_spawn(shell->session, &spawn, &events, shell);
}

static void take_terminal(void *data)
{
    static const JxSinkEvents events = {.drained = on_drained};
    JxDebugShell *shell = data;
    const JxRunningJob *job = shell->step->job;
    announce_terminal(shell, true);
    shell->screen = jx_sink_new(STDERR_FILENO, &events, shell);
    shell->masked = jx_mask_stream_new(job->settings->masker, show, shell);

    g_autofree char *command = g_strjoinv(" ", (char **)shell->failed.argv);
    g_autofree char *text = g_strdup_printf(
        "jobexec: %s: %s\njobexec: it ran: %s\n"
        "jobexec: this shell has the step's folder and variables; leave it with exit\n",
        job->title, shell->step->failure.reason, command);
    say(shell, text);
    start_shell(shell);
}

JxDebugShell *jx_debug_shell_start(JxStep *step, JxSession *session, const JxSpawn *failed,
                                   JxDebugShellDone done, void *data)
{
    JxDebugShell *shell = g_new(JxDebugShell, 1);
    *shell = (JxDebugShell){
        .step = step,
        .session = session,
        .failed = *failed,
        .queue = &step->job->settings->debug_shells,
        .done = done,
        .data = data,
    };
    if (g_queue_is_empty(shell->queue))
        jx_after(&shell->turn, 0, take_terminal, shell);
    g_queue_push_tail(shell->queue, shell);
    return shell;
}

void jx_debug_shell_abandon(JxDebugShell *shell)
{
    shell->abandoned = true;
    if (shell->process) {
        jx_process_stop(shell->process, SIGKILL, 0);
        jx_process_pause(shell->process, false);
    } else {
        jx_source_clear(&shell->answer);
        jx_after(&shell->turn, 0, give_up, shell);
    }
}
