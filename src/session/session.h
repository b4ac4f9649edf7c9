/* The client's side of a connection to a supervisor, in a container or on this machine. A
 * supervisor that does not answer a kill or a close within seconds is taken for lost. */
#pragma once

#include "base/json.h"
#include "base/loop.h"
#include "base/terminal.h"
#include "session/protocol.h"

typedef enum {
    JX_STDOUT = 1,
    JX_STDERR = 2,
} JxStream;

enum {
    JX_EXIT_TIMEOUT = 124,
    JX_EXIT_FAILURE = 125, /* we or the engine failed, or the status is unknown */
    JX_EXIT_CANNOT_RUN = 126,
    JX_EXIT_NOT_FOUND = 127,
    JX_EXIT_SIGNAL = 128, /* plus the signal's number */
};

typedef struct JxSession JxSession;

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
void jx_session_receive(JxSession *session, const char *bytes, size_t length);
/* The connection has ended. Open processes end as lost, with this reason. */
void jx_session_break(JxSession *session, const char *reason);

/* For JxSetupMessage.beat_ms: the beat with which both sides give up on a silent network after
 * JOBEXEC_SILENCE_TIMEOUT, or a minute. 0 after an error. */
gint64 jx_network_beat_ms(GError **error);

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

/* Kills every process, gives back `folders` (see JX_MESSAGE_CLOSE; or NULL), and calls back. Open
 * processes get `ended` first. The session is still the caller's to free. */
void jx_session_close(JxSession *session, const GByteArray *folders, JxCallback closed, void *data);
/* Hangs up, which the supervisor treats as our death. No callback follows. Accepts NULL. */
void jx_session_free(JxSession *session);
/* Gives back `folders` now. One at a time. */
void jx_session_give_back(JxSession *session, const GByteArray *folders, JxCallback done,
                          void *data);
/* A variable of the supervisor's own environment (in a container, the image's PATH), or NULL. */
const char *jx_session_getenv(const JxSession *session, const char *name);

/* A channel is the messages that carry one number, such as those of one process. */
typedef struct {
    /* False if the message breaks the protocol. */
    bool (*receive)(void *self, JxMessageType type, const char *bytes, size_t length);
    /* The connection has ended. The channel must be closed before this returns. */
    void (*lose)(void *self, const char *reason);
    void (*free)(void *self);
} JxChannelOps;

/* Gives the channel's number. `lose` follows from the loop if the connection has ended already. */
uint32_t jx_session_open_channel(JxSession *session, const JxChannelOps *ops, void *self);
void jx_session_close_channel(JxSession *session, uint32_t channel);
/* Takes over the descriptors, of which there are none unless the session passes them. */
void jx_session_send(JxSession *session, JxMessageType type, uint32_t channel, const void *bytes,
                     size_t length, const int *fds, size_t fd_count);
bool jx_session_passes_descriptors(const JxSession *session);
/* The supervisor must answer the message just sent. */
void jx_session_expect_answer(JxSession *session);
/* JxSetupMessage.seal */
uint64_t jx_session_seal(const JxSession *session);
/* After this the session is not usable. */
void jx_session_spoil(JxSession *session);
/* NULL is the empty string. */
void jx_message_add_string(GByteArray *message, const char *text);

/* A channel that calls back from the loop holds the session meanwhile, since the callback may free
 * it. No further callback is made once it is freed. */
JxSession *jx_session_hold(JxSession *session);
void jx_session_release(JxSession *session);
bool jx_session_is_freed(const JxSession *session);
