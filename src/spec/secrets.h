/* Secrets, from --secret and --secret-file. No error quotes a value, nor a secret's name, which
 * after a slip is its value. */
#pragma once

#include "spec/spec.h"

/* As jx_variable_resolve(), but a NAME that we have no value for is an error, and so is what looks
 * like a value. */
char *jx_secret_resolve(const char *text, GError **error);
/* The NAME=VALUE entries of a dotenv file, in order. */
GPtrArray *jx_secrets_read(const char *path, GError **error);

JX_SETTER(jx_add_secret);
JX_SETTER(jx_add_secret_file);
/* Before jx_finish_variables(). */
void jx_finish_secrets(JxSpec *spec);
