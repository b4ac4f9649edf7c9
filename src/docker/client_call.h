/* Recognises the Engine API calls of another client that the proxy acts on. */
#pragma once

#include "base/error.h"

typedef enum {
    JX_CLIENT_OTHER,
    JX_CLIENT_CREATE,
    JX_CLIENT_CREATE_NETWORK,
    JX_CLIENT_START, /* also a restart */
    JX_CLIENT_END,   /* a stop, a kill or a removal */
    JX_CLIENT_WAIT,
    JX_CLIENT_EXEC, /* its creation; its start is JX_CLIENT_OTHER */
} JxClientCallKind;

typedef struct {
    JxClientCallKind kind;
    char *container; /* its name or the start of its id; NULL for a call that names none */
} JxClientCall;

/* `target` is as the request line has it, with any version prefix and query. */
JxClientCall jx_client_call_of(const char *method, const char *target);

/* The status and the JSON body with which an engine would report this error. */
char *jx_client_error_body(const GError *error, int *status);
