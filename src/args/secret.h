/* Private to this folder: slips that put a secret's value in the words around --secret, where it
 * would be taken for an option, an image or a file, and shown in an error or sent to a registry. */
#pragma once

#include "base/error.h"

#define JX_SECRET_FLAG "secret"

/* Fails if `next`, the word after the flag's value or NULL, is a part of a variable's value. */
bool jx_check_word_after_secret(const char *value, const char *next, GError **error);
/* Whether the flag's value may be a secret's first word, so that others could follow. */
bool jx_secret_may_continue(const char *value);
/* Whether a word after such a value may be more of it. The name of a file that exists is not. */
bool jx_may_be_rest_of_secret(const char *word);
/* Puts *** for each of the `words`, which are separated by blanks. False if none is in `text`. */
bool jx_replace_secret_parts(GString *text, const char *words);
/* Whether an unknown option's name may be --secret with a value run on. */
bool jx_may_hold_secret(const char *name);
