/* Turns a pod's log, read with timestamps over any number of connections, into the job's output
 * with no byte lost or doubled.
 *
 * A log can be reopened only at a whole second, so each new stream repeats some of the old. Times
 * alone cannot say where the repeat ends: lines may share one, and stdout and stderr are not in
 * order. The cursor looks for a line that it can be sure of, and counts bytes from there. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct JxLogCursor JxLogCursor;

JxLogCursor *jx_log_cursor_new(void);
void jx_log_cursor_free(JxLogCursor *cursor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxLogCursor, jx_log_cursor_free)

/* A new stream begins. Gives the sinceTime to ask for, or NULL for the whole log. */
char *jx_log_cursor_restart(JxLogCursor *cursor);
/* Appends what is new to `output`. */
void jx_log_cursor_feed(JxLogCursor *cursor, const char *bytes, size_t length, GString *output);

/* Whether this stream is still repeating what an earlier one gave. */
bool jx_log_cursor_is_behind(const JxLogCursor *cursor);
/* Whether the node had dropped the line that a stream was to go on from. */
bool jx_log_cursor_lost_place(const JxLogCursor *cursor);
/* What the node has written into this stream in place of log lines, or NULL. */
const char *jx_log_cursor_node_error(const JxLogCursor *cursor);
