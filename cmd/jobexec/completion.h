/* Completion scripts for bash and zsh. */
#pragma once

#include <glib.h>

void jx_write_bash_completion(GString *out);
void jx_write_zsh_completion(GString *out);
