/* An HTTP client for one server. Its calls share connections. */
#pragma once

#include "http/call.h"
#include "http/origin.h"

typedef struct JxHttp JxHttp;

/* Words the failure of a connection for the user. `os_error` is an errno, or 0. */
typedef char *(*JxHttpExplain)(const char *cause, int os_error, void *data);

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
