/* Whom a container is for: a pipeline job, and the user who gets its files. */
#pragma once

#include "cards/pipeline.h"

#include <sys/socket.h>

typedef struct {
    JxPipelineJob *job;
    uid_t uid;
    gid_t gid;
} JxCaller;

void jx_caller_free(JxCaller *caller);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxCaller, jx_caller_free)

/* `config` is the client's create request, or the Config of the container that it starts. `around`
 * is the Config of the container that the client runs in, or NULL. */
JxCaller *jx_caller_of_client(const struct ucred *peer, const json_t *around, const json_t *config);
/* For all that the host job with this scope, which we run, asks of its own socket. */
JxCaller *jx_caller_of_job(const char *scope);
JxCaller *jx_caller_copy(const JxCaller *caller);

/* A container names its caller in a label, for the clients inside it and for the next proxy. */
void jx_caller_label(const JxCaller *caller, json_t *request);
/* NULL if the container's Config has no such label. */
JxCaller *jx_caller_of_label(const json_t *config);
