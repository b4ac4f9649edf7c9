/* libcurl's multi interface, driven by our loop. */
#pragma once

#include <curl/curl.h>

typedef struct JxMulti JxMulti;

typedef struct {
    CURL *easy; /* NULL when there is no transfer */
    /* Runs while libcurl's results are being read, so it may only note the result. */
    void (*finished)(CURLcode code, void *data);
    void *data;
    struct curl_slist *headers, *routes; /* freed with the handle */
    char detail[CURL_ERROR_SIZE];
    int socket_error; /* why no socket could be made, which libcurl does not tell */
} JxTransfer;

JxMulti *jx_multi_new(void);
void jx_multi_free(JxMulti *multi);

void jx_multi_add(JxMulti *multi, JxTransfer *transfer);
/* Frees the transfer's handle, if it has one. */
void jx_multi_remove(JxMulti *multi, JxTransfer *transfer);
