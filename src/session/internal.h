/* What session.c and process.c know of each other. */
#pragma once

#include "base/loop.h"
#include "session/connect.h"

typedef struct {
    JxCallback callback;
    void *data;
} JxAwaited;

/* Counted with GLib's g_rc_box: whoever calls back holds a reference, as the callback may free. */
struct JxSession {
    JxCarrier carrier; /* cleared when the connection ends */
    char *breakage;    /* why it did */
    bool freed;
    GByteArray *received;
    char **own_env, **added_env;
    GHashTable *processes; /* by number */
    uint32_t last_number, seal;

    bool has_greeted, has_survivors, has_farewell;
    JxHelloMessage hello;
    JxClosedMessage farewell;
    JxSessionGreeted greeted;
    void *greeted_data;
    JxAwaited given_back, closed;
    JxSource *settling;
};

/* NULL is the empty string. */
void jx_message_add_string(GByteArray *message, const char *text);

void jx_session_release(JxSession *session);
void jx_session_send(JxSession *session, JxMessageType type, uint32_t process, const void *bytes,
                     size_t length, const int *fds, size_t fd_count);
/* Once the connection has ended: has the loop make every callback that is still owed. */
void jx_session_settle_soon(JxSession *session);

/* False if the message breaks the protocol. */
bool jx_process_receive(JxProcess *process, JxMessageType type, const char *bytes, size_t length);
/* Ends it with an unknown status. */
void jx_process_lose(JxProcess *process, const char *reason);
void jx_process_free(JxProcess *process);
