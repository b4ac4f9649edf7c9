/* A job's output, made fit for a place that we lay out: our terminal, a table, a report. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Appends a line (with no newline) as valid UTF-8, as a terminal would have left it: only the last
 * state of a progress bar, and no control sequence but, if asked for, those of colours. */
void jx_append_plain_line(GString *text, const char *line, size_t length, bool with_colour);
/* The same for many lines, without colour. Each ends with a newline. */
char *jx_plain_text(const char *bytes, size_t length);

/* How many columns of a terminal valid UTF-8 takes. */
guint jx_text_width(const char *text);
/* Appends exactly `width` columns: padded with spaces, or cut with "...". */
void jx_append_cell(GString *line, const char *text, guint width);
