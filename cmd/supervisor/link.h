/* The connection to the client. It never blocks. */
#pragma once

#include "buffer.h"
#include "session/protocol.h"

typedef struct {
    int in, out; /* -1 once the client is gone */
    bool is_socket;
    Buffer received, unsent;
    Buffer descriptors; /* of int: passed to us, and not taken yet */
} Link;

typedef struct {
    JxHeader header;
    char *bytes; /* what has not been taken of it; valid until the next link_receive() */
    size_t length;
} Message;

bool link_open(Link *link, const char *mode);
void link_close(Link *link);
/* Both are false when the client is gone. */
bool link_receive(Link *link);
bool link_flush(Link *link);
/* False when no whole message has arrived. */
bool link_next(Link *link, Message *message);
/* The oldest passed descriptor, or -1. */
int link_take_descriptor(Link *link);
void link_send(Link *link, JxMessageType type, uint32_t process, const void *bytes, size_t length);

/* Take from the front of a message; false or NULL when it holds no such thing. */
bool message_take(Message *message, void *value, size_t size);
char *message_take_string(Message *message);
