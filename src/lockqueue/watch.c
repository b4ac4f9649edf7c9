/* The kernel reports the last close of an entry, so a killed process wakes us like any other. */
#include "lockqueue/roster.h"

#include "base/files.h"
#include "lockqueue/names.h"

#include <stdalign.h>
#include <sys/inotify.h>
#include <unistd.h>

enum {
    GATHER_MS = 1, /* a leave is two events, and a hand-over several */
    /* A close is reported just before its lock is dropped, so one look may come too early. */
    SECOND_LOOK_MS = 20,
    WITHOUT_INOTIFY_MS = 50,
};

struct JxRosterWatch {
    char *prefix;
    int fd;
    JxSource *events, *timer;
    gint64 next_look_ms;
    bool gathering;
    JxCallback changed;
    void *data;
};

static void look(void *data)
{
    JxRosterWatch *watch = data;
    watch->gathering = false;
    jx_after(&watch->timer, watch->next_look_ms, look, watch);
    if (watch->events)
        watch->next_look_ms = MIN(watch->next_look_ms * 3, JX_ROSTER_LOOK_MS);
    watch->changed(watch->data);
}

static void read_events(void *data)
{
    JxRosterWatch *watch = data;
    alignas(struct inotify_event) char buffer[16384];
    ssize_t length = read(watch->fd, buffer, sizeof buffer);
    for (ssize_t at = 0; at < length;) {
        const struct inotify_event *event = (const void *)(buffer + at);
        at += (ssize_t)(sizeof *event + event->len);
        /* An event with no name is an overflow, which may hide anything. */
        if (event->len && !g_str_has_prefix(event->name, watch->prefix))
            continue;
        watch->next_look_ms = SECOND_LOOK_MS;
        if (!watch->gathering)
            jx_after(&watch->timer, GATHER_MS, look, watch);
        watch->gathering = true;
    }
}

JxRosterWatch *jx_roster_watch(const char *prefix, JxCallback changed, void *data)
{
    JxRosterWatch *watch = g_new0(JxRosterWatch, 1);
    watch->prefix = g_strconcat(JX_ENTRY_PREFIX, prefix, NULL);
    watch->changed = changed;
    watch->data = data;
    watch->fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    const uint32_t events = IN_MOVED_TO | IN_CLOSE_WRITE | IN_DELETE;
    if (watch->fd >= 0 && inotify_add_watch(watch->fd, jx_runtime_folder(), events) >= 0)
        jx_when_readable(&watch->events, watch->fd, read_events, watch);
    watch->next_look_ms = watch->events ? SECOND_LOOK_MS : WITHOUT_INOTIFY_MS;
    jx_after(&watch->timer, watch->next_look_ms, look, watch);
    return watch;
}

void jx_roster_watch_free(JxRosterWatch *watch)
{
    if (!watch)
        return;
    jx_source_clear(&watch->events);
    jx_source_clear(&watch->timer);
    jx_close(&watch->fd);
    g_free(watch->prefix);
    g_free(watch);
}
