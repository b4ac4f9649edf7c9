/* The supervisor's program, and how it gets into a sandbox. */
#pragma once

#include "base/error.h"

/* A tar archive of the supervisor, for the engine's archive endpoint. */
GBytes *jx_supervisor_archive(void);
/* The program itself. */
GBytes *jx_supervisor_program(void);
/* Makes an empty file the supervisor's program. */
bool jx_supervisor_write(int fd, GError **error);
/* Puts the supervisor and a socket into `folder`, for mounting at JX_SUPERVISOR_FOLDER. Gives the
 * listening descriptor, or -1. */
int jx_supervisor_listen(const char *folder, GError **error);
