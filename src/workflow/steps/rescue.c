#include "workflow/steps/rescue.h"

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

struct JxRescue {
    JxStep *step;
    JxSession *session;
    JxSpawn failed;
    GQueue *queue;
    bool abandoned;
    JxSource *turn;
    JxRescueDone done;
    void *data;

    /* While it has the terminal. */
    JxSink *screen;
    JxMaskStream *masked;
    JxRawMode *raw_mode;
    JxProcess *shell;
    JxWindow window;
    JxSource *tick, *answer;
};

static void take_terminal(void *data);

static void announce_terminal(const JxRescue *rescue, bool taken)
{
    const JxLegState *job = rescue->step->sequence->job;
    if (job->events.terminal)
        job->events.terminal(taken, job->data);
}

static void finish(JxRescue *rescue, JxRescueChoice choice)
{
    jx_source_clear(&rescue->answer);
    if (rescue->screen) {
        jx_mask_stream_free(rescue->masked);
        jx_sink_free(rescue->screen);
        announce_terminal(rescue, false);
    }
    bool was_first = g_queue_peek_head(rescue->queue) == rescue;
    g_queue_remove(rescue->queue, rescue);
    JxRescue *next = g_queue_peek_head(rescue->queue);
    if (was_first && next && !next->abandoned)
        jx_after(&next->turn, 0, take_terminal, next);

    JxRescue ended = *rescue;
    g_free(rescue);
    ended.done(choice, ended.data);
}

static void give_up(void *data)
{
    finish(data, JX_RESCUE_STOP);
}

static void say(JxRescue *rescue, const char *text)
{
    jx_mask_stream_write(rescue->masked, text, strlen(text));
    jx_mask_stream_flush(rescue->masked);
}

static void ask(JxRescue *rescue)
{
    say(rescue, "jobexec: [r]etry the step, [g]o on with the next, or [s]top? ");
}

static void on_answer(void *data)
{
    JxRescue *rescue = data;
    char line[256] = "";
    if (read(STDIN_FILENO, line, sizeof line - 1) <= 0) {
        say(rescue, "\n");
        give_up(rescue);
        return;
    }
    switch (g_ascii_tolower(g_strchug(line)[0])) {
    case 'r':
        finish(rescue, JX_RESCUE_RETRY);
        break;
    case 'g':
    case 'c':
        finish(rescue, JX_RESCUE_GO_ON);
        break;
    case 's':
    case 'q':
        give_up(rescue);
        break;
    default:
        ask(rescue);
    }
}

static void on_shell_ended(const JxProcessEnd *end, void *data)
{
    JxRescue *rescue = data;
    rescue->shell = NULL;
    jx_source_clear(&rescue->tick);
    g_clear_pointer(&rescue->raw_mode, jx_raw_mode_free);
    if (rescue->abandoned) {
        give_up(rescue);
        return;
    }
    if (end->failure) {
        g_autofree char *cause = jx_printable(end->failure);
        g_autofree char *text = g_strdup_printf("jobexec: there is no shell: %s\n", cause);
        say(rescue, text);
    }
    ask(rescue);
    jx_when_readable(&rescue->answer, STDIN_FILENO, on_answer, rescue);
}

/* The masker must not sit on a typed letter that could begin a secret. Signals belong to cmd/, so
 * a change of the window is looked for here too. */
static void on_tick(void *data)
{
    JxRescue *rescue = data;
    jx_mask_stream_flush(rescue->masked);
    JxWindow window = jx_terminal_window(STDERR_FILENO);
    if (window.rows != rescue->window.rows || window.columns != rescue->window.columns)
        jx_process_resize(rescue->shell, rescue->window = window);
    jx_after(&rescue->tick, TICK_MS, on_tick, rescue);
}

static void on_shell_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    JxRescue *rescue = data;
    jx_mask_stream_write(rescue->masked, bytes, length);
    jx_process_pause(rescue->shell, jx_sink_is_full(rescue->screen) && !rescue->abandoned);
    jx_after(&rescue->tick, TICK_MS, on_tick, rescue);
}

static void show(const char *bytes, size_t length, void *data)
{
    const JxRescue *rescue = data;
    jx_sink_write(rescue->screen, bytes, length);
}

static void on_drained(void *data)
{
    const JxRescue *rescue = data;
    if (rescue->shell)
        jx_process_pause(rescue->shell, false);
}

static void start_shell(JxRescue *rescue)
{
    static const JxProcessEvents events = {on_shell_output, on_shell_ended};
    const char *terminal = g_getenv("TERM");
    g_auto(GStrv) env = g_environ_setenv(g_strdupv((char **)rescue->failed.env), "TERM",
                                         terminal ? terminal : "xterm", FALSE);
    rescue->window = jx_terminal_window(STDERR_FILENO);
    rescue->raw_mode = jx_raw_mode_new(STDIN_FILENO);
    JxSpawn spawn = {
        .argv = SHELL,
        .env = (const char *const *)env,
        .folder = rescue->failed.folder,
        .has_input = true,
        .input_fd = STDIN_FILENO,
        .tty = true,
        .window = rescue->window,
    };
    rescue->shell = jx_process_spawn(rescue->session, &spawn, &events, rescue);
}

static void take_terminal(void *data)
{
    static const JxSinkEvents events = {.drained = on_drained};
    JxRescue *rescue = data;
    const JxJobSite *site = jx_step_site(rescue->step);
    announce_terminal(rescue, true);
    rescue->screen = jx_sink_new(STDERR_FILENO, &events, rescue);
    rescue->masked = jx_mask_stream_new(jx_agent_settings(site->agent)->masker, show, rescue);

    g_autofree char *command = g_strjoinv(" ", (char **)rescue->failed.argv);
    g_autofree char *text = g_strdup_printf(
        "jobexec: %s: %s\njobexec: it ran: %s\n"
        "jobexec: this shell has the step's folder and variables; leave it with exit\n",
        site->title, rescue->step->fault.reason, command);
    say(rescue, text);
    start_shell(rescue);
}

JxRescue *jx_rescue_start(JxStep *step, JxSession *session, const JxSpawn *failed,
                          JxRescueDone done, void *data)
{
    JxRescue *rescue = g_new(JxRescue, 1);
    *rescue = (JxRescue){
        .step = step,
        .session = session,
        .failed = *failed,
        .queue = jx_agent_terminal_queue(jx_step_site(step)->agent),
        .done = done,
        .data = data,
    };
    if (g_queue_is_empty(rescue->queue))
        jx_after(&rescue->turn, 0, take_terminal, rescue);
    g_queue_push_tail(rescue->queue, rescue);
    return rescue;
}

void jx_rescue_abandon(JxRescue *rescue)
{
    rescue->abandoned = true;
    if (rescue->shell) {
        jx_process_stop(rescue->shell, SIGKILL, 0);
        jx_process_pause(rescue->shell, false);
    } else {
        jx_source_clear(&rescue->answer);
        jx_after(&rescue->turn, 0, give_up, rescue);
    }
}
