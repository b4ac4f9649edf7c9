/* Splits a stream of JSON values, one a line, whatever pieces it arrives in. */
#pragma once

#include "base/json.h"

/* All zeros is an empty splitter. */
typedef struct {
    GString *buffer;
    size_t start;   /* of the first line that has not been taken */
    size_t scanned; /* there is no newline between `start` and here */
} JxJsonLines;

/* Makes it empty again. */
void jx_json_lines_clear(JxJsonLines *lines);
void jx_json_lines_feed(JxJsonLines *lines, const char *bytes, size_t length);
/* The next value. NULL when more bytes are needed, or with `error` for a line that is not JSON or
 * is too long. At the end of the stream, feed a newline to get what is left. */
json_t *jx_json_lines_next(JxJsonLines *lines, GError **error);
