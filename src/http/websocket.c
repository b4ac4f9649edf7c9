#include "http/websocket.h"

#include "base/text.h"
#include "http/duplex.h"

#include <string.h>

enum {
    FINAL = 0x80,
    MASKED = 0x80,
    OPCODE_BITS = 0x0f,
    CONTINUATION = 0,
    BINARY = 2,
    PING = 9,
    PONG = 10,
    LENGTH_16 = 126,
    LENGTH_64 = 127,
};

/* Counted with GLib's g_rc_box, since one read makes many callbacks. */
struct JxWebSocket {
    JxDuplex *duplex; /* NULL once it has ended or is freed */
    JxWebSocketEvents events;
    void *data;
    JxWebSocketReader reader;
    GByteArray *ping;
};

static size_t header_size(const JxWebSocketReader *reader)
{
    guint8 length = reader->header_length < 2 ? 0 : reader->header[1];
    return length == LENGTH_64 ? 10 : (length == LENGTH_16 ? 4 : 2);
}

JxWebSocketPiece jx_websocket_read(JxWebSocketReader *reader, const char *bytes, size_t length,
                                   size_t *used, size_t *piece_length)
{
    *used = *piece_length = 0;
    if (reader->header_length < header_size(reader)) {
        while (*used < length && reader->header_length < header_size(reader))
            reader->header[reader->header_length++] = bytes[(*used)++];
        if (reader->header_length < header_size(reader))
            return JX_WEBSOCKET_NOTHING;
        reader->left = reader->header_length == 2 ? reader->header[1] : 0;
        for (size_t i = 2; i < reader->header_length; i++)
            reader->left = reader->left << 8 | reader->header[i];
        guint8 opcode = reader->header[0] & OPCODE_BITS;
        bool is_control = opcode == PING || opcode == PONG;
        if ((reader->header[1] & MASKED) ||
            (is_control ? reader->left >= LENGTH_16 : opcode > BINARY))
            return JX_WEBSOCKET_END;
        reader->is_begun &= is_control || opcode == CONTINUATION;
    }
    *piece_length = MIN(length - *used, reader->left);
    *used += *piece_length;
    reader->left -= *piece_length;
    if (!reader->left)
        reader->header_length = 0;
    guint8 opcode = reader->header[0] & OPCODE_BITS;
    if (opcode == PING)
        return JX_WEBSOCKET_PING;
    if (opcode == PONG || !*piece_length)
        return JX_WEBSOCKET_NOTHING;
    bool is_first = !reader->is_begun;
    reader->is_begun = true;
    return is_first ? JX_WEBSOCKET_FIRST : JX_WEBSOCKET_MORE;
}

static void send_frame(const JxWebSocket *socket, guint8 opcode, const guint8 *bytes, size_t length)
{
    if (!socket->duplex)
        return;
    g_autofree guint8 *frame = g_malloc(14 + length);
    size_t digits = length < LENGTH_16 ? 0 : (length <= G_MAXUINT16 ? 2 : 8), at = 0;
    frame[at++] = FINAL | opcode;
    frame[at++] = MASKED | (digits == 8 ? LENGTH_64 : (digits ? LENGTH_16 : length));
    while (digits--)
        frame[at++] = (guint64)length >> (8 * digits);
    guint8 mask[4];
    memcpy(mask, &(guint32){g_random_int()}, sizeof mask);
    memcpy(frame + at, mask, sizeof mask);
    at += sizeof mask;
    for (size_t i = 0; i < length; i++)
        frame[at + i] = bytes[i] ^ mask[i % sizeof mask];
    jx_duplex_write(socket->duplex, frame, at + length);
}

void jx_websocket_send(JxWebSocket *socket, const void *bytes, size_t length)
{
    send_frame(socket, BINARY, bytes, length);
}

static void on_closed(const GError *error, void *data)
{
    JxWebSocket *socket = data;
    g_clear_pointer(&socket->duplex, jx_duplex_free);
    socket->events.closed(error, socket->data);
}

static void clear(void *data)
{
    g_byte_array_unref(((JxWebSocket *)data)->ping);
}

static void on_bytes(const char *bytes, size_t length, void *data)
{
    JxWebSocket *socket = g_rc_box_acquire(data);
    for (size_t at = 0, used, count; at < length && socket->duplex; at += used) {
        JxWebSocketPiece kind =
            jx_websocket_read(&socket->reader, bytes + at, length - at, &used, &count);
        const char *piece = bytes + at + used - count;
        if (kind == JX_WEBSOCKET_END) {
            on_closed(NULL, socket);
        } else if (kind == JX_WEBSOCKET_PING) {
            g_byte_array_append(socket->ping, (const guint8 *)piece, count);
            if (socket->reader.left)
                continue;
            send_frame(socket, PONG, socket->ping->data, socket->ping->len);
            g_byte_array_set_size(socket->ping, 0);
        } else if (kind != JX_WEBSOCKET_NOTHING) {
            socket->events.piece(kind == JX_WEBSOCKET_FIRST, piece, count, socket->data);
        }
    }
    g_rc_box_release_full(socket, clear);
}

static void ignore(void *data)
{
}

JxWebSocket *jx_websocket_open(JxHttp *http, const char *path, const char *protocol,
                               const JxWebSocketEvents *events, void *data)
{
    JxWebSocket *socket = g_rc_box_new0(JxWebSocket);
    *socket = (JxWebSocket){.events = *events, .data = data, .ping = g_byte_array_new()};
    g_autofree char *random = jx_random_hex(16);
    g_autofree char *key = g_base64_encode((const guchar *)random, strlen(random));
    g_autofree char *headers =
        g_strdup_printf("Upgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                        "Sec-WebSocket-Key: %s\r\nSec-WebSocket-Protocol: %s\r\n",
                        key, protocol);
    socket->duplex = jx_duplex_upgrade(
        http, path, headers, &(JxDuplexEvents){ignore, on_bytes, ignore, on_closed}, socket);
    return socket;
}

void jx_websocket_free(JxWebSocket *socket)
{
    if (!socket)
        return;
    g_clear_pointer(&socket->duplex, jx_duplex_free);
    g_rc_box_release_full(socket, clear);
}
