/* The connection. All that arrives comes from a container, so nothing in it is trusted. */
#include "session/session.h"

#include "base/environment.h"
#include "base/time_limit.h"
#include "base/units.h"

#include <string.h>

enum {
    ANSWER_MS = 5000,
    USUAL_SILENCE_MS = 60 * 1000,
    SHORTEST_SILENCE_MS = 1000,
};

typedef struct {
    const JxChannelOps *ops;
    void *self;
} Channel;

typedef struct {
    JxCallback callback;
    void *data;
} Awaited;

/* Counted with GLib's g_rc_box: whoever calls back holds a reference, as the callback may free. */
struct JxSession {
    JxCarrier carrier; /* cleared when the connection ends */
    char *end_reason;  /* why it did */
    bool freed;
    GByteArray *received;
    char **own_env;
    GHashTable *channels; /* of Channel, by number */
    uint32_t last_number;
    uint64_t seal;
    JxTimeLimit answer_limit; /* counts while an answer is due */
    gint64 beat_ms;
    int silent_beats;
    JxSource *beat;

    bool has_greeted, is_spoiled, is_frozen, has_closed;
    JxHelloMessage hello;
    JxClosedMessage closed_message;
    JxSessionGreeted greeted;
    void *greeted_data;
    Awaited given_back, closed;
    JxSource *reporting;
};

void jx_message_add_string(GByteArray *message, const char *text)
{
    text = text ? text : "";
    g_byte_array_append(message, (const guint8 *)text, strlen(text) + 1);
}

static void on_silence(void *data)
{
    JxSession *session = data;
    session->is_frozen = true;
    jx_session_break(session, "its supervisor no longer answers");
}

void jx_session_expect_answer(JxSession *session)
{
    if (!session->end_reason)
        jx_time_limit_start(&session->answer_limit);
}

gint64 jx_network_beat_ms(GError **error)
{
    const char *setting = jx_getenv("JOBEXEC_SILENCE_TIMEOUT");
    gint64 limit = USUAL_SILENCE_MS;
    if (!setting || (jx_parse_time_limit(setting, &limit, error) &&
                     (limit >= SHORTEST_SILENCE_MS ||
                      jx_fail(error, JX_ERROR_INVALID, "it must be at least 1s"))))
        return (limit + JX_SILENT_BEATS - 1) / JX_SILENT_BEATS;
    g_prefix_error(error, "JOBEXEC_SILENCE_TIMEOUT: ");
    return 0;
}

/* Beats are counted, not time, so that our own suspension is not taken for the other's silence. */
static void beat(void *data)
{
    JxSession *session = data;
    if (session->silent_beats++ < JX_SILENT_BEATS) {
        jx_after(&session->beat, session->beat_ms, beat, session);
        jx_session_send(session, JX_MESSAGE_BEAT, 0, NULL, 0, NULL, 0);
        return;
    }
    g_autofree char *time = jx_format_duration(session->beat_ms * JX_SILENT_BEATS);
    g_autofree char *reason = g_strconcat("the connection was silent for ", time, NULL);
    session->is_frozen = true;
    jx_session_break(session, reason);
}

static void free_channel(void *data)
{
    g_autofree Channel *channel = data;
    channel->ops->free(channel->self);
}

JxSession *jx_session_new(const JxCarrier *carrier)
{
    JxSession *session = g_rc_box_new0(JxSession);
    session->carrier = *carrier;
    session->answer_limit = (JxTimeLimit){ANSWER_MS, on_silence, session};
    session->received = g_byte_array_new();
    session->channels = g_hash_table_new_full(NULL, NULL, NULL, free_channel);
    return session;
}

static void destroy(void *data)
{
    JxSession *session = data;
    g_hash_table_unref(session->channels);
    g_byte_array_unref(session->received);
    jx_source_clear(&session->reporting);
    g_strfreev(session->own_env);
    g_free(session->end_reason);
}

JxSession *jx_session_hold(JxSession *session)
{
    return g_rc_box_acquire(session);
}

bool jx_session_is_freed(const JxSession *session)
{
    return session->freed;
}

void jx_session_release(JxSession *session)
{
    g_rc_box_release_full(session, destroy);
}

static void hang_up(JxSession *session, const char *reason)
{
    if (session->end_reason)
        return;
    session->end_reason = g_strdup(reason);
    jx_time_limit_reset(&session->answer_limit);
    jx_source_clear(&session->beat);
    if (session->carrier.free)
        session->carrier.free(session->carrier.data);
    session->carrier = (JxCarrier){0};
}

void jx_session_free(JxSession *session)
{
    if (!session)
        return;
    hang_up(session, "the session was freed");
    session->freed = true;
    jx_session_release(session);
}

static void call_awaited(const JxSession *session, Awaited *slot)
{
    Awaited awaited = *slot;
    *slot = (Awaited){0};
    if (awaited.callback && !session->freed)
        awaited.callback(awaited.data);
}

static void greet(JxSession *session, const JxHelloMessage *hello)
{
    JxSessionGreeted greeted = session->greeted;
    session->greeted = NULL;
    if (greeted)
        greeted(hello, session->greeted_data);
}

static void report_end(void *data)
{
    JxSession *session = g_rc_box_acquire(data);
    greet(session, NULL);
    /* A process that a callback spawns waits for the next turn. */
    g_autoptr(GList) numbers = g_hash_table_get_keys(session->channels);
    for (GList *at = numbers; at && !session->freed; at = at->next) {
        const Channel *channel = g_hash_table_lookup(session->channels, at->data);
        if (channel)
            channel->ops->lose(channel->self, session->end_reason);
    }
    call_awaited(session, &session->given_back);
    call_awaited(session, &session->closed);
    jx_session_release(session);
}

/* Once the connection has ended, this has the loop make every callback that is still owed. */
static void report_end_soon(JxSession *session)
{
    if (session->end_reason)
        jx_after(&session->reporting, 0, report_end, session);
}

void jx_session_break(JxSession *session, const char *reason)
{
    hang_up(session, reason);
    report_end_soon(session);
}

uint32_t jx_session_open_channel(JxSession *session, const JxChannelOps *ops, void *self)
{
    g_hash_table_insert(session->channels, GUINT_TO_POINTER(++session->last_number),
                        g_memdup2(&(Channel){ops, self}, sizeof(Channel)));
    report_end_soon(session);
    return session->last_number;
}

void jx_session_close_channel(JxSession *session, uint32_t channel)
{
    g_hash_table_remove(session->channels, GUINT_TO_POINTER(channel));
}

void jx_session_send(JxSession *session, JxMessageType type, uint32_t channel, const void *bytes,
                     size_t length, const int *fds, size_t fd_count)
{
    if (session->end_reason)
        return;
    JxHeader header = {type, channel, length};
    g_autoptr(GByteArray) message = g_byte_array_sized_new(sizeof header + length);
    g_byte_array_append(message, (const guint8 *)&header, sizeof header);
    if (length)
        g_byte_array_append(message, bytes, length);
    session->carrier.send(message->data, message->len, fds, fd_count, session->carrier.data);
}

static bool receive_hello(JxSession *session, const char *bytes, size_t length)
{
    JxHelloMessage hello;
    if (length < sizeof hello || (length > sizeof hello && bytes[length - 1]))
        return false;
    memcpy(&hello, bytes, sizeof hello);
    if (hello.version != JX_PROTOCOL_VERSION)
        return false;
    g_autoptr(GStrvBuilder) env = g_strv_builder_new();
    for (size_t at = sizeof hello; at < length; at += strlen(bytes + at) + 1)
        g_strv_builder_add(env, bytes + at);
    session->own_env = g_strv_builder_end(env);
    session->has_greeted = true;
    session->hello = hello;
    if (session->beat_ms)
        jx_after(&session->beat, session->beat_ms, beat, session);
    greet(session, &hello);
    return true;
}

static bool receive_message(JxSession *session, JxHeader header, const char *bytes)
{
    if (!session->has_greeted)
        return header.type == JX_MESSAGE_HELLO && receive_hello(session, bytes, header.length);
    if (header.type == JX_MESSAGE_BEAT)
        return true;
    if (header.type == JX_MESSAGE_WORKING || header.type == JX_MESSAGE_GIVEN_BACK ||
        header.type == JX_MESSAGE_ENDED)
        jx_time_limit_reset(&session->answer_limit);
    if (session->closed.callback || header.type == JX_MESSAGE_WORKING)
        jx_session_expect_answer(session);
    if (header.type == JX_MESSAGE_WORKING)
        return true;
    if (header.type == JX_MESSAGE_GIVEN_BACK) {
        call_awaited(session, &session->given_back);
        return true;
    }
    if (header.type == JX_MESSAGE_CLOSED && header.length == sizeof session->closed_message) {
        memcpy(&session->closed_message, bytes, header.length);
        session->has_closed = true;
        jx_session_break(session, "its sandbox was stopped");
        return true;
    }
    const Channel *channel =
        g_hash_table_lookup(session->channels, GUINT_TO_POINTER(header.process));
    return channel && channel->ops->receive(channel->self, header.type, bytes, header.length);
}

void jx_session_receive(JxSession *session, const char *bytes, size_t length)
{
    if (session->end_reason)
        return;
    session->silent_beats = 0;
    g_rc_box_acquire(session);
    GByteArray *received = g_byte_array_append(session->received, (const guint8 *)bytes, length);
    size_t at = 0;
    while (!session->end_reason && received->len - at >= sizeof(JxHeader)) {
        JxHeader header;
        memcpy(&header, received->data + at, sizeof header);
        bool fits = header.length <= JX_MAX_MESSAGE;
        if (fits && received->len - at - sizeof header < header.length)
            break;
        at += sizeof header;
        if (fits && receive_message(session, header, (const char *)received->data + at))
            at += header.length;
        else
            jx_session_break(session, "the container sent what its supervisor never would");
    }
    if (at)
        g_byte_array_remove_range(received, 0, at);
    jx_session_release(session);
}

void jx_session_set_up(JxSession *session, JxSetupMessage setup, const char *workspace,
                       JxSessionGreeted greeted, void *data)
{
    setup.version = JX_PROTOCOL_VERSION;
    session->seal = setup.seal;
    session->beat_ms = setup.beat_ms;
    session->greeted = greeted;
    session->greeted_data = data;
    g_autoptr(GByteArray) message = g_byte_array_new();
    g_byte_array_append(message, (const guint8 *)&setup, sizeof setup);
    jx_message_add_string(message, workspace);
    jx_session_send(session, JX_MESSAGE_SETUP, 0, message->data, message->len, NULL, 0);
}

static void ask(JxSession *session, JxMessageType type, const GByteArray *folders)
{
    jx_session_send(session, type, 0, folders ? folders->data : NULL, folders ? folders->len : 0,
                    NULL, 0);
    jx_session_expect_answer(session);
    report_end_soon(session);
}

void jx_session_close(JxSession *session, const GByteArray *folders, JxCallback closed, void *data)
{
    session->closed = (Awaited){closed, data};
    ask(session, JX_MESSAGE_CLOSE, folders);
}

void jx_session_give_back(JxSession *session, const GByteArray *folders, JxCallback done,
                          void *data)
{
    session->given_back = (Awaited){done, data};
    ask(session, JX_MESSAGE_GIVE_BACK, folders);
}

const char *jx_session_getenv(const JxSession *session, const char *name)
{
    /* Only one on the host is asked before its greeting, and it has our environment. */
    return session->has_greeted ? g_environ_getenv(session->own_env, name) : g_getenv(name);
}

const JxHelloMessage *jx_session_hello(const JxSession *session)
{
    return &session->hello;
}

bool jx_session_passes_descriptors(const JxSession *session)
{
    return session->carrier.passes_descriptors;
}

uint64_t jx_session_seal(const JxSession *session)
{
    return session->seal;
}

void jx_session_spoil(JxSession *session)
{
    session->is_spoiled = true;
}

bool jx_session_is_usable(const JxSession *session)
{
    return !session->end_reason && !session->is_spoiled;
}

bool jx_session_is_frozen(const JxSession *session)
{
    return session->is_frozen;
}

const JxClosedMessage *jx_session_closed_message(const JxSession *session)
{
    return session->has_closed ? &session->closed_message : NULL;
}
