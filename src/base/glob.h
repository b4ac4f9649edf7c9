/* Matches a path against a pattern name by name. A part of a pattern is "**", which stands for any
 * number of names, or is for one name as fnmatch() takes it. */
#pragma once

#include <stdbool.h>

typedef struct {
    bool folder_above; /* the pattern matches a folder that holds the path */
    bool path;         /* it matches the path itself */
    bool below;        /* it may match something that the path holds */
} JxGlobFit;

/* `parts` ends with NULL. `relative` is names with single slashes between them, or "". The time is
 * at most the product of the two lengths. */
JxGlobFit jx_glob_fit(char *const *parts, const char *relative);
