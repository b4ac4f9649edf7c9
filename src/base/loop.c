#include "base/loop.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum {
    ECHO_MS = 20
};

typedef struct {
    GSource base;
    JxSource **timer_slot; /* set for a timer, which fires once */
    JxCallback callback;
    JxSignalCallback signal_callback;
    int signal_fd, last_signal;
    gint64 last_signal_at;
    void *data;
} Source;

/* timeout(1) and sudo deliver one request to stop twice, and a second one would mean "at once". */
static bool is_echo(Source *source, int number)
{
    if (number != SIGINT && number != SIGTERM && number != SIGHUP)
        return false;
    if (number == source->last_signal && jx_now() - source->last_signal_at < ECHO_MS)
        return true;
    source->last_signal = number;
    source->last_signal_at = jx_now();
    return false;
}

static gboolean dispatch(GSource *base, GSourceFunc unused, void *unused_data)
{
    Source *source = (Source *)base;
    if (source->signal_callback) {
        struct signalfd_siginfo info;
        if (read(source->signal_fd, &info, sizeof info) == sizeof info &&
            !is_echo(source, (int)info.ssi_signo))
            source->signal_callback((int)info.ssi_signo, source->data);
        return G_SOURCE_CONTINUE;
    }
    /* The loop holds its own reference during the dispatch. */
    if (source->timer_slot)
        jx_source_clear(source->timer_slot);
    source->callback(source->data);
    return G_SOURCE_CONTINUE;
}

static void finalize(GSource *base)
{
    Source *source = (Source *)base;
    if (source->signal_callback)
        close(source->signal_fd);
}

/* `ready_time` is -1 unless it is a timer. Set later, the time would cost a wake-up of the loop. */
static Source *arm(JxSource **slot, gint64 ready_time, JxCallback callback, void *data)
{
    static GSourceFuncs functions = {.dispatch = dispatch, .finalize = finalize};
    jx_source_clear(slot);
    *slot = g_source_new(&functions, sizeof(Source));
    /* Otherwise GLib takes the descriptor out of its poll set and back around every dispatch. */
    g_source_set_can_recurse(*slot, TRUE);
    g_source_set_ready_time(*slot, ready_time);
    g_source_attach(*slot, g_main_context_get_thread_default());
    Source *source = (Source *)*slot;
    source->callback = callback;
    source->data = data;
    return source;
}

void jx_after(JxSource **slot, gint64 milliseconds, JxCallback callback, void *data)
{
    arm(slot, g_get_monotonic_time() + milliseconds * 1000, callback, data)->timer_slot = slot;
}

void jx_when_readable(JxSource **slot, int fd, JxCallback callback, void *data)
{
    g_source_add_unix_fd(&arm(slot, -1, callback, data)->base, fd, G_IO_IN | G_IO_HUP | G_IO_ERR);
}

void jx_when_writable(JxSource **slot, int fd, JxCallback callback, void *data)
{
    g_source_add_unix_fd(&arm(slot, -1, callback, data)->base, fd, G_IO_OUT | G_IO_HUP | G_IO_ERR);
}

void jx_when_broken(JxSource **slot, int fd, JxCallback callback, void *data)
{
    g_source_add_unix_fd(&arm(slot, -1, callback, data)->base, fd, G_IO_HUP | G_IO_ERR);
}

void jx_when_signalled(JxSource **slot, const int *numbers, JxSignalCallback callback, void *data)
{
    sigset_t set;
    sigemptyset(&set);
    for (; *numbers; numbers++) {
        /* A shell starts a background command with INT and QUIT ignored, yet whoever sends one to
         * this very process means it. */
        bool always = *numbers == SIGINT || *numbers == SIGQUIT;
        struct sigaction inherited;
        sigaction(*numbers, NULL, &inherited);
        if (always || inherited.sa_handler != SIG_IGN)
            sigaddset(&set, *numbers);
    }
    sigprocmask(SIG_BLOCK, &set, NULL);

    Source *source = arm(slot, -1, NULL, data);
    source->signal_callback = callback;
    source->signal_fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    g_source_add_unix_fd(*slot, source->signal_fd, G_IO_IN);
}

void jx_source_clear(JxSource **slot)
{
    GSource *source = g_steal_pointer(slot);
    if (source) {
        g_source_destroy(source);
        g_source_unref(source);
    }
}

void jx_loop_run_until(const bool *done)
{
    while (!*done)
        g_main_context_iteration(g_main_context_get_thread_default(), TRUE);
}

void jx_set_flag(void *flag)
{
    *(bool *)flag = true;
}

gint64 jx_now(void)
{
    return g_get_monotonic_time() / 1000;
}

gint64 jx_jittered(gint64 milliseconds)
{
    return (gint64)((double)milliseconds * g_random_double_range(1, 1.25));
}
