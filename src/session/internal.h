/* What session.c and process.c know of each other. */
#pragma once

#include "base/time_limit.h"
#include "session/connect.h"

typedef struct {
    JxCallback callback;
    void *data;
} JxAwaited;

/* Counted with GLib's g_rc_box: whoever calls back holds a reference, as the callback may free. */
struct JxSession {
    JxCarrier carrier; /* cleared when the connection ends */
    char *end_reason;  /* why it did */
    bool freed;
    GByteArray *received;
    char **own_env;
    GHashTable *processes; /* by number */
    uint32_t last_number;
    uint64_t seal;
    JxTimeLimit answer_limit; /* counts while an answer is due */

    bool has_greeted, is_spoiled, is_frozen, has_closed;
    JxHelloMessage hello;
    JxClosedMessage closed_message;
    JxSessionGreeted greeted;
    void *greeted_data;
    JxAwaited given_back, closed;
    JxSource *reporting;
};

/* NULL is the empty string. */
void jx_message_add_string(GByteArray *message, const char *text);

void jx_session_release(JxSession *session);
void jx_session_send(JxSession *session, JxMessageType type, uint32_t process, const void *bytes,
                     size_t length, const int *fds, size_t fd_count);
/* The supervisor must answer the message just sent. */
void jx_session_expect_answer(JxSession *session);
/* Once the connection has ended: has the loop make every callback that is still owed. */
void jx_session_report_end_soon(JxSession *session);

/* False if the message breaks the protocol. */
bool jx_process_receive(JxProcess *process, JxMessageType type, const char *bytes, size_t length);
/* Ends it with an unknown status. */
void jx_process_lose(JxProcess *process, const char *reason);
void jx_process_free(JxProcess *process);
