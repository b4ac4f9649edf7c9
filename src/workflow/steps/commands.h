/* Takes a step's output to the log, and does what the workflow commands in it say. */
#pragma once

#include "workflow/steps/step.h"

typedef struct JxCommands JxCommands;

JxCommands *jx_commands_new(JxStep *step);
void jx_commands_write(JxCommands *commands, const char *bytes, size_t length);
/* The output has ended. Frees the object. */
void jx_commands_finish(JxCommands *commands);
