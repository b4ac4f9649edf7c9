/* The caller's two streams during a run: whole lines, and on a terminal a live view below them. */
#pragma once

#include "base/terminal.h"
#include "session/session.h"

typedef struct JxDisplay JxDisplay;

/* Called from the loop. */
typedef struct {
    void (*drained)(void *data);
    /* After these two, the stream's output is dropped. `signal` is SIGPIPE for a reader that has
     * left, and SIGHUP for a terminal that has hung up. */
    void (*closed)(int signal, void *data);
    void (*failed)(JxStream stream, int error_number, void *data);
} JxDisplayEvents;

JxDisplay *jx_display_new(const JxDisplayEvents *events, void *data);
void jx_display_free(JxDisplay *display);

/* Whether the stream is a terminal on which the live view stands, and one that takes colour. */
bool jx_display_is_live(const JxDisplay *display, JxStream stream);
bool jx_display_has_colour(const JxDisplay *display, JxStream stream);
/* Whether both streams lead to one place. */
bool jx_display_is_merged(const JxDisplay *display);

/* `lines` ends with a newline. */
void jx_display_write(JxDisplay *display, JxStream stream, const char *lines, size_t length);
/* "jobexec: TEXT" on stderr. The text is masked, and has one line. */
void jx_display_notice(JxDisplay *display, const char *text);
/* Replaces the live view with these lines, which fit the window; "" takes it away. */
void jx_display_set_view(JxDisplay *display, const char *lines);
/* While the terminal is lent, output is held. It is shown when the terminal is given back. */
void jx_display_lend(JxDisplay *display, bool lent);

/* Writers should pause until `drained`. */
bool jx_display_is_full(const JxDisplay *display);
bool jx_display_is_empty(const JxDisplay *display);
