/* The first process of a pod's container. It stands between the supervisor, its child, and a client
 * whose connections come and go (session/resumable.h). It copies the job's output to the node's
 * log, and ends the job when the client has vanished, or takes the client's place. */
#pragma once

/* `arguments` follow the mode. Returns only in a child that is to be the supervisor, with a socket
 * as its stdin. */
void pod_main(char **arguments);
/* What the client runs in the pod for each connection. Gives the exit code. */
int pod_join(const char *mode, const char *stream_id);
