/* How a supervisor gets into a container, and a session with it comes about. */
#pragma once

#include "session/protocol.h"
#include "session/session.h"

/* A tar archive of the supervisor, for the engine's archive endpoint. */
GBytes *jx_supervisor_archive(void);
/* Puts the supervisor and a socket into `folder`, for mounting at JX_SUPERVISOR_FOLDER. Gives the
 * listening descriptor, or -1. */
int jx_supervisor_listen(const char *folder, GError **error);

/* What carries a session's messages. */
typedef struct {
    /* Takes over the descriptors, of which there are none unless `passes_descriptors`. */
    void (*send)(const void *bytes, size_t length, const int *fds, size_t fd_count, void *data);
    void (*free)(void *data); /* or NULL */
    bool passes_descriptors;
    void *data;
} JxCarrier;

/* Hand it what the supervisor sends with jx_session_receive(). */
JxSession *jx_session_new(const JxCarrier *carrier);
/* Takes over a connected socket. */
JxSession *jx_session_on_socket(int fd);
void jx_session_receive(JxSession *session, const char *bytes, size_t length);
/* The connection has ended. Open processes end as lost, with this reason. */
void jx_session_break(JxSession *session, const char *reason);

typedef struct {
    JxSetupMessage message;
    const char *workspace;     /* or NULL */
    const char *second_target; /* another folder to give back, or NULL */
    const char *probe;         /* a path that should exist, or NULL */
    const char *const *env;    /* for every process, beneath its own; or NULL */
} JxSetup;

/* `hello` is NULL if the session broke first. */
typedef void (*JxSessionGreeted)(const JxHelloMessage *hello, void *data);
/* Once, before anything else. `greeted` may be NULL. */
void jx_session_set_up(JxSession *session, const JxSetup *setup, JxSessionGreeted greeted,
                       void *data);

/* The supervisor's first word; all zeros until it has come. */
const JxHelloMessage *jx_session_hello(const JxSession *session);
/* Connected, and with no process left over from a sole one. */
bool jx_session_is_sound(const JxSession *session);
/* The supervisor's last word, or NULL if there was none. */
const JxClosedMessage *jx_session_farewell(const JxSession *session);
