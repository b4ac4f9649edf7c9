/* Numbers as YAML's core schema and the expression language both spell them. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* All of `text` must be 12, -1.5, .5, 1e3, 0xff or 0o17. */
bool jx_parse_number(const char *text, double *number);
/* An integer if it is whole and has at most 15 digits; NULL if it is not finite. */
json_t *jx_json_number(double number);
