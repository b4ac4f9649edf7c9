/* A connection that the server takes over after a request, leaving a two-way stream of bytes.
 *
 * No callback is made from inside a call to these functions, and any callback may free the stream.
 */
#pragma once

#include "http/call.h"

typedef struct JxDuplex JxDuplex;

typedef struct {
    void (*connected)(void *data);
    void (*bytes)(const char *bytes, size_t length, void *data);
    void (*drained)(void *data);
    /* The last callback. `error` is NULL at a clean end. */
    void (*closed)(const GError *error, void *data);
} JxDuplexEvents;

/* `body` may be NULL. The client outlives the stream. */
JxDuplex *jx_duplex_open(JxHttp *http, const char *path, const json_t *body,
                         const JxDuplexEvents *events, void *data);
/* The same after a GET with these `headers`, each of which ends with CRLF. */
JxDuplex *jx_duplex_upgrade(JxHttp *http, const char *path, const char *headers,
                            const JxDuplexEvents *events, void *data);
void jx_duplex_free(JxDuplex *duplex);

/* While paused, neither `bytes` nor the `closed` of a connected stream comes. */
void jx_duplex_pause(JxDuplex *duplex, bool paused);
/* Queues bytes. Once the server takes no more, they are dropped. */
void jx_duplex_write(JxDuplex *duplex, const void *bytes, size_t length);
size_t jx_duplex_queued(const JxDuplex *duplex);
bool jx_duplex_takes_input(const JxDuplex *duplex);
/* Half-closes the connection once the queue is sent. */
void jx_duplex_close_input(JxDuplex *duplex);
