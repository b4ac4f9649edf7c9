/* The far end of a transfer (transfer/wire.h): a process of its own, which the client starts
 * through the session and talks to on its stdin and stdout. */
#pragma once

/* `arguments` are STORE, KEY, ID, USE and OWNER. OWNER is a container's user, or "" for us. */
int files_main(char **arguments);
