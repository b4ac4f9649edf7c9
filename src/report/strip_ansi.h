/* Takes control sequences out of a job's text, for the live terminal, the table and the reports. */
#pragma once

#include "mask/mask.h"

/* Appends a line (with no newline) as valid UTF-8, as a terminal would have left it: only the last
 * state of a progress bar, and no control sequence but, if asked for, those of colours. */
void jx_strip_ansi_line(GString *text, const char *line, size_t length, bool with_colour);
/* The same for many lines, without colour. Each ends with a newline. */
char *jx_strip_ansi(const char *bytes, size_t length);
/* A text masked and stripped: with its lines, or all on one line. */
char *jx_clean_lines(JxMasker *masker, const char *text);
char *jx_clean_line(JxMasker *masker, const char *text);
