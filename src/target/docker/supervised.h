/* A container whose init is our supervisor: what it is asked to be, and the session with it. */
#pragma once

#include "docker/engine.h"
#include "sandbox/sandbox.h"

typedef struct JxSupervised JxSupervised;

/* With `offers_socket` the supervisor and a socket are mounted from a scratch folder, if one can be
 * made. Otherwise the supervisor is copied in, and speaks over the attach stream. For `own_mounts`
 * see target/docker/binds.h. */
JxSupervised *jx_supervised_new(JxEngine *engine, JxSandbox *sandbox, bool offers_socket,
                                const json_t *own_mounts);
/* Turns a create request into one for the supervisor. */
void jx_supervised_change_request(const JxSupervised *self, json_t *request, bool is_kept);
/* For a sandbox whose container is created. Sets its `session` before `connected`. */
void jx_supervised_start(JxSupervised *self, JxDone connected, void *data);
/* Whether this failure to create or connect may be one of the socket alone: the engine is on
 * another machine, or the runtime (gVisor, Kata, SELinux) bars it. */
bool jx_supervised_blames_socket(const JxSupervised *self, const GError *error);

typedef struct {
    const JxClosedMessage *message; /* the supervisor's last, or NULL */
    const JxProcessEnd *end;        /* how the container ended without that, or NULL */
    bool is_frozen;
} JxSupervisedEnd;

typedef void (*JxSupervisedClosed)(const JxSupervisedEnd *end, void *data);

/* At any time. Closes the session, as jx_session_close() does, and hangs up. */
void jx_supervised_close(JxSupervised *self, const GByteArray *folders, JxSupervisedClosed closed,
                         void *data);
/* Accepts NULL. */
void jx_supervised_free(JxSupervised *self);
