/* How options and a command get into a spec. */
#pragma once

#include "spec/spec.h"

/* Sets one option by its long name. The last value of a switch ("true", "false") or a single
 * option wins, a list grows, and a map keeps the last value for each NAME. Files and variables are
 * read now. Errors start with "--NAME: ", and an unknown name gets the nearest match. */
bool jx_spec_set(JxSpec *spec, const char *name, const char *value, GError **error);
/* Replaces the command. `words` ends with NULL. */
bool jx_spec_set_command(JxSpec *spec, const char *const *words, GError **error);
/* Sets JxArguments.job_options. */
bool jx_spec_set_options(JxSpec *spec, const GArray *options, GError **error);
/* The operands of `run`: the command after --image, else the image and the command. */
bool jx_spec_set_operands(JxSpec *spec, const char *const *operands, GError **error);
/* Parses and sets words that are all options, such as a workflow's container.options. */
bool jx_spec_parse_options(JxSpec *spec, const char *const *words, GError **error);
/* The same for all that may follow `jobexec run`, operands included. */
bool jx_spec_parse(JxSpec *spec, const char *const *words, GError **error);

/* As jx_spec_copy(), for a job on the host: the options that need a container are left out. */
JxSpec *jx_spec_copy_for_host(const JxSpec *spec);
