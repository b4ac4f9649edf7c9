/* One login to another machine with the user's own ssh, and a session with a supervisor there.
 *
 * ssh runs `jobexec serve VERSION`, which answers with JX_SERVE_GREETING and its own version on a
 * line. It reads a uint32_t and that many bytes, the request (base/caller.h), and then becomes the
 * supervisor. We send all of that without waiting for an answer.
 *
 * sshd takes no input until a round trip after the command. So if the request is no secret, it and
 * the session's first messages are a further word of the command, in base64. */
#pragma once

#include "session/session.h"

#define JX_SSH_SCHEME "ssh://"
#define JX_SERVE_GREETING "jobexec-serve "
#define JX_SERVE_VERSION JX_VERSION "-" G_STRINGIFY(JX_PROTOCOL_VERSION)
/* `jobexec serve` with this word runs the request, which it finds in JX_REQUEST_FD. */
#define JX_SERVE_REQUEST "request"

enum {
    JX_LARGEST_REQUEST = 64 << 20
};

typedef struct JxSsh JxSsh;

/* `address` is ssh://[USER@]HOST[:PORT]. ssh starts at the next turn of the loop. If the login
 * fails, the session breaks with the reason. */
JxSsh *jx_ssh_log_in(const char *address, const GString *request, bool is_secret, GError **error);
JxSession *jx_ssh_session(const JxSsh *ssh);
/* Whether the supervisor has answered. Until then nothing runs there, as far as we know. */
bool jx_ssh_is_logged_in(const JxSsh *ssh);
/* Before then: calls back once it has, or the login has failed. */
void jx_ssh_await_login(JxSsh *ssh, JxCallback done, void *data);
/* Frees the session too, and ends ssh. The far side then cancels what still runs. Accepts NULL. */
void jx_ssh_free(JxSsh *ssh);
