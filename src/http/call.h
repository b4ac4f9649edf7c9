/* An HTTP client for one server, and its calls, which share connections.
 *
 * A call lives in a slot (a JxCall * field, NULL when idle), like the sources of base/loop.h.
 * Starting a call replaces what the slot held, the slot is NULL again when `done` runs, and
 * jx_call_clear() in a destructor is all the clean-up that an owner needs. With no slot (NULL) a
 * call runs until it ends or its client is freed. Any callback may clear its call or free the
 * client. */
#pragma once

#include "base/json.h"
#include "http/origin.h"
#include "http/url.h"

typedef struct JxHttp JxHttp;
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
    /* A pipe from which the body is sent as it comes, until its end; or NULL. The pipe must stay
     * open for as long as the call. */
    const int *body_pipe;
} JxRequest;

/* A reply lasts until the callback returns; json_incref() keeps its JSON. */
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

/* `origin` outlives the client; a change to it holds for the calls that are sent afterwards. */
JxHttp *jx_http_new(const JxOrigin *origin, JxHttpExplain explain, void *data);
/* Cancels its calls. Accepts NULL. */
void jx_http_free(JxHttp *http);

void jx_http_call(JxCall **slot, JxHttp *http, const JxRequest *request, const JxCallEvents *events,
                  void *data);
/* A call that sends nothing and is answered with `json` (or NULL), once the client is not held. */
void jx_http_answer(JxCall **slot, JxHttp *http, json_t *json, const JxCallEvents *events,
                    void *data);

/* New calls wait from now on: for a version to be negotiated, or for a login. */
void jx_http_hold(JxHttp *http);
/* Sends the calls that wait, or fails them with `error`. */
void jx_http_release(JxHttp *http, const GError *error);

/* Whether only the connection's end marked the end of the body, so that a cut would look the same.
 */
bool jx_reply_is_open_ended(const JxReply *reply);

/* Cancels the call, if there is one. */
void jx_call_clear(JxCall **slot);
/* While paused no `bytes` or `done` comes, and the server is slowed. Accepts NULL. */
void jx_call_pause(JxCall *call, bool paused);

/* For duplex.c, which sends its own request over the client's transport. */
struct JxTransport *jx_http_transport(const JxHttp *http);
/* The error that a reply stands for, or NULL for a good status. */
GError *jx_http_status_error(int status, const char *body, size_t length);
/* Adds a "Name: value" line to the table. Returns the status if it is a status line, or else 0. */
int jx_http_parse_header(GHashTable *headers, const char *line, size_t length);
