/* Finds what a command that runs on another machine needs of ours: the variables and the files that
 * it names, and the logins for its images. The far side is not trusted, so it cannot ask for more.
 */
#pragma once

#include "command.h"

/* Adds them to the request (base/caller.h). Fails if the command line names a file that we cannot
 * read. */
bool jx_add_remote_inputs(GString *request, const JxCommand *command, const JxArguments *arguments,
                          GError **error);
