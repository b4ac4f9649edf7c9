/* What the files of this folder share. */
#pragma once

#include "http/client.h"
#include "http/multi.h"

struct JxHttp {
    const JxOrigin *origin;
    JxHttpExplain explain;
    void *data;
    JxMulti *multi;
    GQueue calls;
    bool held;
};

/* Gives the transfer a handle that leads to `path` on the client's server. */
void jx_http_prepare(JxHttp *http, JxTransfer *transfer, const char *path);
GError *jx_http_transfer_error(const JxHttp *http, const JxTransfer *transfer, CURLcode code);
/* The error that a reply stands for, or NULL for a good status. */
GError *jx_http_status_error(int status, const char *body, size_t length);
/* Adds a "Name: value" line to the table. Gives the status if it is a status line, or else 0. */
int jx_http_parse_header(GHashTable *headers, const char *line, size_t length);
