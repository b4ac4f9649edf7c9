#include "docker/attach.h"

#include "base/loop.h"
#include "docker/frames.h"
#include "http/duplex.h"

#include <errno.h>
#include <unistd.h>

enum {
    FULL_AT = 256 << 10,
    RELAY_SIZE = 128 << 10,
};

/* Reference-counted, because a callback may free the stream while output is being delivered. */
struct JxAttach {
    JxDuplex *duplex; /* NULL once freed */
    JxFrames frames;
    JxAttachEvents events;
    void *data;
    bool connected, paused, ended;
    GBytes *held; /* read before a pause, and not yet delivered */
    JxSource *resume;
    int relay_fd; /* or -1 */
    JxSource *relay;
};

static void watch_relay(JxAttach *attach);

static void on_relay_readable(void *data)
{
    JxAttach *attach = data;
    char buffer[RELAY_SIZE];
    ssize_t count = read(attach->relay_fd, buffer, sizeof buffer);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (count > 0) {
        jx_attach_write(attach, buffer, count);
    } else {
        attach->relay_fd = -1;
        if (!attach->frames.raw)
            jx_attach_close_input(attach);
    }
    watch_relay(attach);
}

static void watch_relay(JxAttach *attach)
{
    if (attach->relay_fd < 0 || !attach->connected || attach->ended ||
        jx_duplex_queued(attach->duplex) >= FULL_AT || !jx_duplex_takes_input(attach->duplex))
        jx_source_clear(&attach->relay);
    else if (!attach->relay)
        jx_when_readable(&attach->relay, attach->relay_fd, on_relay_readable, attach);
}

static void on_closed(const GError *error, void *data)
{
    JxAttach *attach = data;
    attach->ended = true;
    watch_relay(attach);
    jx_duplex_pause(attach->duplex, true);
    g_autoptr(GError) cut = NULL;
    if (!error && !jx_frames_end(&attach->frames, &cut))
        error = cut;
    if (attach->events.closed)
        attach->events.closed(error, attach->data);
}

static void on_bytes(const char *bytes, size_t length, void *data)
{
    JxAttach *attach = g_rc_box_acquire(data);
    g_autoptr(GError) error = NULL;
    JxPiece piece;
    while (attach->duplex && !attach->paused &&
           jx_frames_next(&attach->frames, &bytes, &length, &piece, &error)) {
        if (attach->events.output)
            attach->events.output(piece.stream, piece.bytes, piece.length, attach->data);
    }
    if (error)
        on_closed(error, attach);
    else if (attach->duplex && length)
        attach->held = g_bytes_new(bytes, length);
    g_rc_box_release(attach);
}

static void resume(void *data)
{
    JxAttach *attach = data;
    g_autoptr(GBytes) held = g_steal_pointer(&attach->held);
    jx_duplex_pause(attach->duplex, false);
    on_bytes(g_bytes_get_data(held, NULL), g_bytes_get_size(held), attach);
}

static void on_connected(void *data)
{
    JxAttach *attach = data;
    attach->connected = true;
    watch_relay(attach);
    if (attach->events.connected)
        attach->events.connected(attach->data);
}

static void on_drained(void *data)
{
    watch_relay(data);
}

static JxAttach *open_stream(JxEngine *engine, const char *path, const json_t *body, bool tty,
                             const JxAttachEvents *events, void *data)
{
    static const JxDuplexEvents duplex_events = {
        .connected = on_connected, .bytes = on_bytes, .drained = on_drained, .closed = on_closed};
    JxAttach *attach = g_rc_box_new(JxAttach);
    *attach = (JxAttach){.frames.raw = tty, .events = *events, .data = data, .relay_fd = -1};
    attach->duplex = jx_duplex_open(jx_engine_http(engine), path, body, &duplex_events, attach);
    return attach;
}

JxAttach *jx_attach_open(JxEngine *engine, const char *container, bool input, bool tty,
                         const JxAttachEvents *events, void *data)
{
    g_autofree char *path = jx_url_path("/containers/%s/attach?stream=1&stdout=1&stderr=1&stdin=%s",
                                        container, input ? "1" : "0");
    return open_stream(engine, path, NULL, tty, events, data);
}

JxAttach *jx_attach_exec(JxEngine *engine, const char *exec, const json_t *request,
                         const JxAttachEvents *events, void *data)
{
    g_autofree char *path = jx_url_path("/exec/%s/start", exec);
    return open_stream(engine, path, request, jx_json_true(request, "Tty"), events, data);
}

void jx_attach_free(JxAttach *attach)
{
    if (!attach)
        return;
    jx_duplex_free(g_steal_pointer(&attach->duplex));
    jx_source_clear(&attach->resume);
    jx_source_clear(&attach->relay);
    g_bytes_unref(attach->held);
    g_rc_box_release(attach);
}

void jx_attach_pause(JxAttach *attach, bool paused)
{
    if (attach->ended || attach->paused == paused)
        return;
    attach->paused = paused;
    jx_source_clear(&attach->resume);
    if (!paused && attach->held)
        jx_after(&attach->resume, 0, resume, attach);
    else
        jx_duplex_pause(attach->duplex, paused);
}

void jx_attach_write(JxAttach *attach, const void *bytes, size_t length)
{
    jx_duplex_write(attach->duplex, bytes, length);
}

void jx_attach_close_input(JxAttach *attach)
{
    jx_duplex_close_input(attach->duplex);
}

void jx_attach_relay(JxAttach *attach, int fd)
{
    attach->relay_fd = fd;
    watch_relay(attach);
}
