/* Shell-style patterns. In a name, `*` stands for any characters, `?` for one, and `[a-z]`, `[!a]`,
 * `[^a]` or `[[:digit:]]` for one of a set. A backslash takes the next character as it is, and a
 * leading dot is not special. Unlike fnmatch(), these read UTF-8 whatever the locale is. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Reads the next character of a name, and moves past it. A byte that is not UTF-8 counts as one. */
gunichar jx_glob_next_character(const char **text);
/* Moves *pattern past its next item, which is anything but a `*`, and says whether the item stands
 * for `character`. */
bool jx_glob_next_item(const char **pattern, gunichar character);
/* The one name that a pattern stands for, as with `a\*` or `a[*]`. NULL if it has a wildcard. */
char *jx_glob_literal(const char *pattern);

typedef struct {
    bool folder_above; /* the pattern matches a folder that holds the path */
    bool path;         /* it matches the path itself */
    bool below;        /* it may match something that the path holds */
} JxGlobFit;

/* Matches a path name by name. Each of `parts`, which end with NULL, is a pattern for one name, or
 * "**" for any number of names. `relative` is names with single slashes between them, or "". The
 * time is at most the product of the two lengths. */
JxGlobFit jx_glob_fit(char *const *parts, const char *relative);
