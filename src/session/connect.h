/* How a supervisor gets into a container, and a session with it comes about. */
#pragma once

#include "session/session.h"

/* A tar archive of the supervisor, for the engine's archive endpoint. */
GBytes *jx_supervisor_archive(void);
/* Makes an empty file the supervisor's program. */
bool jx_supervisor_write(int fd, GError **error);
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

/* `hello` is NULL if the session broke first. */
typedef void (*JxSessionGreeted)(const JxHelloMessage *hello, void *data);
/* Once, before anything else. `workspace` and `greeted` may be NULL. */
void jx_session_set_up(JxSession *session, JxSetupMessage setup, const char *workspace,
                       JxSessionGreeted greeted, void *data);

/* The supervisor's first message; all zeros until it has come. */
const JxHelloMessage *jx_session_hello(const JxSession *session);
/* Whether it can run another process: it is connected, and nothing is left of a main one. */
bool jx_session_is_usable(const JxSession *session);
/* Whether it ended because the supervisor did not answer. */
bool jx_session_is_frozen(const JxSession *session);
/* The supervisor's last message, or NULL if there was none. */
const JxClosedMessage *jx_session_closed_message(const JxSession *session);
