/* The point at which a command has checked its input and becomes a job in `jobexec jobs`. */
#pragma once

#include "record/command_record.h"
#include "sandbox/targets.h"

/* Makes targets->command, with the targets' id. A submitted command leaves its caller here: its
 * stdin is empty from now on, and its output goes to its log. Only that can fail. */
bool jx_begin_command(JxTargets *targets, JxCommandStart start, GError **error);
/* Whether this process runs a submitted command. */
bool jx_is_submitted(void);
