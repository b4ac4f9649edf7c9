/* The patterns of branch, tag and path filters. */
#pragma once

#include "base/error.h"

/* Whether the pattern matches the whole of `name`. A leading '!' is not special here. The time is
 * at most the product of the two lengths. */
bool jx_pattern_matches(const char *pattern, const char *name);
/* The last pattern of the list that matches, with its '!' if it has one, or NULL. */
const char *jx_pattern_deciding(const char *const *patterns, const char *name);
