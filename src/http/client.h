/* An HTTP client for one server. Its calls share connections. */
#pragma once

#include "http/call.h"

/* Where the server is, and how each side proves who it is. It owns all its members. */
typedef struct {
    char *url;    /* "https://host:port", perhaps with a path */
    char *socket; /* a unix socket to connect to in place of the URL's host, or NULL */
    char *proxy;  /* or NULL for that of the environment, which never serves this machine */
    /* PEM, or NULL. With no `authority`, the system's are trusted. */
    GBytes *authority, *certificate, *key;
    char *server_name; /* the name on the server's certificate, if it is not the URL's host */
    bool insecure;
    char *prefix;        /* goes before every path, or NULL */
    char *authorization; /* the header's value, or NULL */
} JxOrigin;

void jx_origin_clear(JxOrigin *origin);
/* A unix socket, or a loopback address. */
bool jx_origin_is_local(const JxOrigin *origin);
/* Reads one of the PEM members from a file. */
GBytes *jx_origin_read_pem(const char *path, GError **error);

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
