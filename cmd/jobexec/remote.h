/* Runs a whole command on another machine, over ssh. docs/remote.md says why there. */
#pragma once

#include "command.h"

/* The ssh:// address that DOCKER_HOST or the context names, or NULL. */
char *jx_remote_address(void);
/* Gives the exit code. For `is_submitted` see remote_line.h. */
int jx_run_remote(const char *address, const JxCommand *command, const JxArguments *arguments,
                  bool is_submitted, GError **error);
