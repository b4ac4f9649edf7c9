#include "report/display.h"

#include "base/sink.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

/* The cursor rests at the top of the view. Erasing from there is right whatever has happened to
 * the window's size in the meantime. It starts in the second column, since tmux takes an erasure
 * from the window's corner for `clear`, and would add each frame to its history. */
#define ERASE_VIEW "\r \033[J\r"

enum {
    MAX_HELD = 1024 * 1024
};

typedef struct {
    JxDisplay *display;
    JxStream stream;
    JxSink *sink;
    GString *held; /* while the terminal is lent */
    bool terminal, live, colour;
} Channel;

struct JxDisplay {
    Channel channels[2];
    Channel *out, *err; /* the same one, if they lead to one place */
    GString *view;      /* the bytes that draw the live view; empty when there is none */
    bool lent;
    JxDisplayEvents events;
    void *data;
};

static void on_drained(void *data)
{
    const JxDisplay *display = ((Channel *)data)->display;
    display->events.drained(display->data);
}

static void on_failed(int error_number, void *data)
{
    const Channel *channel = data;
    const JxDisplay *display = channel->display;
    if (error_number == EPIPE || (error_number == EIO && channel->terminal))
        display->events.closed(error_number == EPIPE ? SIGPIPE : SIGHUP, display->data);
    else
        display->events.failed(channel->stream, error_number, display->data);
}

static Channel *open_channel(JxDisplay *display, JxStream stream, int fd)
{
    static const JxSinkEvents events = {.drained = on_drained, .failed = on_failed};
    Channel *channel = &display->channels[stream == JX_STDERR];
    *channel = (Channel){
        .display = display,
        .stream = stream,
        .sink = jx_sink_new(fd, &events, channel),
        .held = g_string_new(NULL),
        .terminal = isatty(fd),
        .colour = jx_terminal_has_colour(fd),
    };
    return channel;
}

JxDisplay *jx_display_new(const JxDisplayEvents *events, void *data)
{
    JxDisplay *display = g_new(JxDisplay, 1);
    *display = (JxDisplay){.view = g_string_new(NULL), .events = *events, .data = data};
    display->out = open_channel(display, JX_STDOUT, STDOUT_FILENO);
    display->err = jx_same_stream(STDOUT_FILENO, STDERR_FILENO)
                       ? display->out
                       : open_channel(display, JX_STDERR, STDERR_FILENO);

    /* The other end of a pipe (tee, less) may write to the terminal too, across the view. */
    struct stat out = {0};
    fstat(STDOUT_FILENO, &out);
    display->err->live = jx_terminal_is_live(STDERR_FILENO) && !S_ISFIFO(out.st_mode);
    return display;
}

void jx_display_free(JxDisplay *display)
{
    if (!display)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(display->channels) && display->channels[i].sink; i++) {
        jx_sink_free(display->channels[i].sink);
        g_string_free(display->channels[i].held, TRUE);
    }
    g_string_free(display->view, TRUE);
    g_free(display);
}

static Channel *channel_of(const JxDisplay *display, JxStream stream)
{
    return stream == JX_STDOUT ? display->out : display->err;
}

bool jx_display_is_live(const JxDisplay *display, JxStream stream)
{
    return channel_of(display, stream)->live;
}

bool jx_display_has_colour(const JxDisplay *display, JxStream stream)
{
    return channel_of(display, stream)->colour;
}

bool jx_display_is_merged(const JxDisplay *display)
{
    return display->out == display->err;
}

/* In the background the terminal is the shell's, whose prompt may stand where the view stood. So
 * the view is forgotten there, and not erased. */
static bool owns_terminal(JxDisplay *display)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground <= 0 || foreground == getpgrp())
        return true;
    g_string_truncate(display->view, 0);
    return false;
}

/* In one write, so that the view does not flicker. */
static void write_above_view(JxDisplay *display, const char *lines, size_t length)
{
    g_autoptr(GString) frame = g_string_new(ERASE_VIEW);
    g_string_append_len(frame, lines, (gssize)length);
    g_string_append_len(frame, display->view->str, (gssize)display->view->len);
    jx_sink_write(display->err->sink, frame->str, frame->len);
}

void jx_display_write(JxDisplay *display, JxStream stream, const char *lines, size_t length)
{
    Channel *channel = channel_of(display, stream);
    if (display->lent)
        g_string_append_len(channel->held, lines, (gssize)length);
    else if (channel->live && display->view->len && owns_terminal(display))
        write_above_view(display, lines, length);
    else
        jx_sink_write(channel->sink, lines, length);
}

void jx_display_notice(JxDisplay *display, const char *text)
{
    g_autofree char *line = g_strdup_printf("jobexec: %s\n", text);
    jx_display_write(display, JX_STDERR, line, strlen(line));
}

void jx_display_set_view(JxDisplay *display, const char *lines)
{
    bool shown = display->view->len > 0;
    /* A terminal that is behind, or stopped, gets no frames to catch up on. */
    if (display->lent || (*lines ? !jx_sink_is_empty(display->err->sink) : !shown) ||
        !owns_terminal(display))
        return;
    guint rows = 0;
    for (const char *c = lines; *c; c++)
        rows += *c == '\n';
    g_string_truncate(display->view, 0);
    /* With wrapping off, a line that is wider than we think still takes one row. */
    if (rows)
        g_string_printf(display->view, "\033[?7l%s\033[?7h\033[%uA", lines, rows);
    write_above_view(display, "", 0);
}

void jx_display_lend(JxDisplay *display, bool lent)
{
    jx_display_set_view(display, "");
    display->lent = lent;
    for (JxStream stream = JX_STDOUT; stream <= JX_STDERR && !lent; stream++) {
        GString *held = channel_of(display, stream)->held;
        jx_display_write(display, stream, held->str, held->len);
        g_string_truncate(held, 0);
    }
}

bool jx_display_is_full(const JxDisplay *display)
{
    return jx_sink_is_full(display->out->sink) || jx_sink_is_full(display->err->sink) ||
           display->out->held->len > MAX_HELD || display->err->held->len > MAX_HELD;
}

bool jx_display_is_empty(const JxDisplay *display)
{
    return jx_sink_is_empty(display->out->sink) && jx_sink_is_empty(display->err->sink);
}
