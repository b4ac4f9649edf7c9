/* One job's output on its way to the display: whole lines, each behind the job's id. */
#pragma once

#include "report/display.h"

typedef struct JxLines JxLines;

/* `number` picks the colour of the id. */
JxLines *jx_lines_new(JxDisplay *display, const char *id, guint number);
void jx_lines_free(JxLines *lines);

/* Unless `shown`, the bytes only count for the tail. */
void jx_lines_write(JxLines *lines, JxStream stream, const char *bytes, size_t length, bool shown);
/* Shows lines that never got their newline. */
void jx_lines_flush(JxLines *lines);

/* The last lines, as plain text; NULL if there was no output. */
char *jx_lines_tail(const JxLines *lines);
/* A line that is still being written, such as a progress bar, as plain text; or NULL. */
char *jx_lines_unfinished(const JxLines *lines);
