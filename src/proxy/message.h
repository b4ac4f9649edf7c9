/* One HTTP request or reply, read from whatever pieces it arrives in. */
#pragma once

#include "base/error.h"

enum {
    JX_HEAD_LIMIT = 1 << 20, /* the engine's own; a build's head holds every registry login */
    JX_BODY_LIMIT = 4 << 20,
};

typedef enum {
    JX_MESSAGE_IN_HEAD,
    JX_MESSAGE_IN_BODY,
    JX_MESSAGE_WHOLE,
} JxMessageState;

typedef struct {
    JxMessageState state;
    /* These are known once the head has been read. */
    const char *method;
    GString *target;
    int status;
    GString *body; /* without the framing of chunks */

    GPtrArray *fields; /* of GString: each header's name, and then its value */
    bool is_in_value;
    struct http_parser *parser;
} JxMessage;

JxMessage *jx_message_new(bool is_reply);
/* Accepts NULL. */
void jx_message_free(JxMessage *message);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxMessage, jx_message_free)

/* Takes bytes until the state changes, and moves past them. Fails with JX_ERROR_INVALID for what
 * is not HTTP, or is over a limit. */
bool jx_message_feed(JxMessage *message, const char **bytes, size_t *length, GError **error);
/* The value of the first header with this name, or NULL. */
const char *jx_message_header(const JxMessage *message, const char *name);

/* The request for the engine, which is asked to close the connection after its reply. With a
 * `body` that takes the place of the request's own. Without, the client's bytes must follow. */
GString *jx_message_for_engine(const JxMessage *request, const GString *body);
/* Whether the request comes from jobexec, or has passed another of its proxies. */
bool jx_message_is_from_jobexec(const JxMessage *request);
