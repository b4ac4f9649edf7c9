/* Where a server is, and how each side proves who it is. */
#pragma once

#include "base/error.h"

/* Owns its members. */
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
bool jx_origin_has_tls(const JxOrigin *origin);

/* Returns the user's message for a failed connection. `os_error` is an errno, or 0. */
typedef char *(*JxHttpExplain)(const char *cause, int os_error, void *data);
