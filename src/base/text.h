/* Text that people wrote or will read. */
#pragma once

#include "base/error.h"

/* Reads a UTF-8 file of at most `limit` bytes and drops its byte order mark. "-" is not special.
 * Other encodings and NUL bytes are refused with their line and column. */
char *jx_read_text(const char *path, size_t limit, GError **error);
/* The same checks for what arrives on a descriptor, until its end; `name` is for messages. */
char *jx_read_text_fd(int fd, const char *name, size_t limit, GError **error);

/* The candidate that `word` is most likely a misspelling of, or NULL. The list ends with NULL. */
const char *jx_nearest(const char *word, const char *const *candidates);
/* "; did you mean 'X'?", or "" when nothing is near. */
char *jx_suggestion(const char *word, const char *const *candidates);

/* Valid UTF-8 on one line with no control characters: safe to show on a terminal. */
char *jx_printable(const char *text);
/* `count` hexadecimal digits (32 at most) that nobody can guess. */
char *jx_random_hex(size_t count);

/* What follows the noun after this number: "s", or "" for one. */
const char *jx_plural(size_t count);
/* Appends `item`, after `separator` unless the list is empty. */
void jx_append_item(GString *list, const char *separator, const char *item);
/* By their bytes, whatever the locale. */
void jx_sort_strings(GPtrArray *strings);
