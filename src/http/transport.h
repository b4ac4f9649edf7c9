/* libcurl's transfers to one server, driven by our loop. Calls and duplex streams are built on
 * them. */
#pragma once

#include "http/libcurl.h"
#include "http/origin.h"

typedef struct JxTransport JxTransport;

typedef struct {
    CURL *easy; /* NULL when there is no transfer */
    /* Runs while libcurl's results are being read, so it may only note the result. */
    void (*finished)(CURLcode code, void *data);
    void *data;
    struct curl_slist *headers, *routes; /* freed with the handle */
    char detail[CURL_ERROR_SIZE];
    int socket_error; /* why no socket could be made, which libcurl does not tell */
} JxCurlTransfer;

JxTransport *jx_transport_new(const JxOrigin *origin, JxHttpExplain explain, void *data);
void jx_transport_free(JxTransport *transport);
const JxOrigin *jx_transport_origin(const JxTransport *transport);

/* Before any transfer: loads libcurl, unless that has been done. */
bool jx_transport_open(JxTransport *transport, GError **error);
/* Gives the transfer a handle for `path` on the server. Set further options, then add it. */
void jx_transport_prepare(const JxTransport *transport, JxCurlTransfer *transfer, const char *path);
void jx_transport_add(JxTransport *transport, JxCurlTransfer *transfer);
/* Frees the transfer's handle, if it has one. */
void jx_transport_remove(JxTransport *transport, JxCurlTransfer *transfer);
/* The error for a transfer that failed with this code. */
GError *jx_transport_error(const JxTransport *transport, const JxCurlTransfer *transfer,
                           CURLcode code);
