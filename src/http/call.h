/* One HTTP request in flight.
 *
 * A call lives in a slot (a JxCall * field, NULL when idle), like the sources of base/loop.h.
 * Starting a call replaces what the slot held, the slot is NULL again when `done` runs, and
 * jx_call_clear() in a destructor is all the clean-up that an owner needs. With no slot (NULL) a
 * call runs until it ends or its client is freed. Any callback may clear its call or free the
 * client. */
#pragma once

#include "base/json.h"
#include "http/url.h"

typedef struct JxCall JxCall;

/* Nothing here has to outlive the function that it is given to. */
typedef struct {
    const char *method; /* NULL for GET */
    const char *path;   /* with its query; see jx_url_path() */
    const json_t *json; /* the body, or NULL */
    GBytes *body;       /* any other body, or NULL */
    const char *content_type;
    const char *header; /* one more "Name: value", or NULL */
    gint64 timeout_ms;  /* for the whole call; 0 for none */
} JxRequest;

/* It lasts until the callback returns; json_incref() keeps the value. */
typedef struct {
    /* NULL for a whole reply with a status below 400. Otherwise the server's own message, as
     * JX_ERROR_INVALID (400, 422), _DENIED (401, 403), _NOT_FOUND, _CONFLICT or _FAILED; or
     * _UNREACHABLE when there was no connection or it broke; or _TIMED_OUT. */
    const GError *error;
    int status;          /* 0 when no header arrived */
    json_t *json;        /* the body, if it is JSON */
    const GString *body; /* empty when it went to `bytes` */
    GHashTable *headers; /* by lower-case name */
} JxReply;

typedef void (*JxReplied)(const JxReply *reply, void *data);

/* Any member may be NULL. */
typedef struct {
    /* A header with a status below 400 has arrived. */
    void (*header)(void *data);
    /* The body of such a reply as it comes, in place of collecting it. */
    void (*bytes)(const char *bytes, size_t length, void *data);
    JxReplied done;
    /* In place of `done`, from inside jx_call_clear() or the client's destructor: frees `data`. */
    void (*dropped)(void *data);
} JxCallEvents;

/* Only the connection's end marked the end of this body, so a cut would look the same. */
bool jx_reply_is_open_ended(const JxReply *reply);

/* Cancels the call, if there is one. */
void jx_call_clear(JxCall **slot);
/* While paused no `bytes` or `done` comes, and the server is slowed. Accepts NULL. */
void jx_call_pause(JxCall *call, bool paused);
