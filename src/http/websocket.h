/* The client's side of a WebSocket (RFC 6455) with binary messages.
 *
 * No callback is made from inside a call to these functions, and any callback may free the socket.
 */
#pragma once

#include "http/call.h"

/* Takes frames apart, whatever pieces they arrive in. All zeros is the start of a stream. */
typedef struct {
    guint8 header[10];
    size_t header_length;
    guint64 left;  /* of the frame's payload */
    bool is_begun; /* the message has had a piece */
} JxWebSocketReader;

typedef enum {
    JX_WEBSOCKET_NOTHING,
    JX_WEBSOCKET_FIRST, /* the first piece of a message; never empty */
    JX_WEBSOCKET_MORE,
    JX_WEBSOCKET_PING, /* a piece of one */
    JX_WEBSOCKET_END,  /* the server closes, or breaks the protocol */
} JxWebSocketPiece;

/* Reads up to the end of one piece, which is the last `*piece_length` of the `*used` bytes. */
JxWebSocketPiece jx_websocket_read(JxWebSocketReader *reader, const char *bytes, size_t length,
                                   size_t *used, size_t *piece_length);

typedef struct JxWebSocket JxWebSocket;

typedef struct {
    void (*piece)(bool is_first, const char *bytes, size_t length, void *data);
    /* The last callback. `error` is NULL at a clean end. */
    JxDone closed;
} JxWebSocketEvents;

/* The client outlives the socket. */
JxWebSocket *jx_websocket_open(JxHttp *http, const char *path, const char *protocol,
                               const JxWebSocketEvents *events, void *data);
/* Accepts NULL. */
void jx_websocket_free(JxWebSocket *socket);
/* Queues a message, also before the server has answered. */
void jx_websocket_send(JxWebSocket *socket, const void *bytes, size_t length);
