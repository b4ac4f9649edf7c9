/* How `jobexec cancel` reaches the owner of a command: a datagram with the job's id, to a socket in
 * the abstract namespace. It needs no disk, and unlike a signal it cannot hit the wrong process. */
#pragma once

#include "base/error.h"

#define JX_CANCELLED_BY_USER "cancelled by `jobexec cancel`"

typedef struct JxCancelSocket JxCancelSocket;

/* `job` is the id of a job within the command, or NULL for all of it. May free the socket. */
typedef void (*JxCancel)(const char *job, void *data);

/* Only this user and root are obeyed. If the socket cannot be made, no cancel ever comes. */
JxCancelSocket *jx_cancel_socket_new(const char *id, JxCancel cancel, void *data);
void jx_cancel_socket_free(JxCancelSocket *self);

/* `id` is "ID" or "ID/JOB". False if nobody listens. Blocks for a second at most. */
bool jx_send_cancel(const char *id);
