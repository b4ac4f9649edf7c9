/* A unix socket as a session's carrier. */
#pragma once

#include "session/session.h"

/* Takes over a connected socket. */
JxSession *jx_session_on_socket(int fd);
