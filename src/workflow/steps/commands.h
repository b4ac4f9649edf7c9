/* Takes a step's output to the log, and does what the workflow commands in it say.
 *
 * As on GitHub, stdout and stderr each have lines of their own. Output on one stream can be read
 * before the ::add-mask:: on the other that is meant to hide it, so masks are taken at once, and
 * all else waits until a further round of reading has ended. */
#pragma once

#include "workflow/steps/step.h"

typedef struct JxCommands JxCommands;

JxCommands *jx_commands_new(JxStep *step);
void jx_commands_write(JxCommands *commands, JxStream stream, const char *bytes, size_t length);
/* For `round_ended` of JxProcessEvents. */
void jx_commands_end_round(JxCommands *commands);
/* The output has ended. Frees the object. */
void jx_commands_finish(JxCommands *commands);
