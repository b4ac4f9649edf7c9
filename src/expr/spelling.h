/* Numbers and booleans that keep their spelling, such as 1e-5, 3.10 and True. They print as they
 * were written, and are otherwise the number or the boolean. Only a scope with `as_written` makes
 * them.
 *
 * jansson has no such type, so each is a string: the spelling, a NUL, then the value as JSON. No
 * other string holds a NUL, since both YAML and fromJSON() refuse one. */
#pragma once

#include <jansson.h>

/* Takes over `value`, a scalar, and gives it back unchanged if it already prints as `spelling`. */
json_t *jx_spelling_keep(json_t *value, const char *spelling);
/* The JSON text of the number or boolean; NULL for a value that has no spelling of its own. */
const char *jx_spelling_meaning(const json_t *value);
/* A new reference to the value with plain numbers and booleans, at any depth. It shares the parts
 * that need no change. */
json_t *jx_spelling_drop(const json_t *value);
