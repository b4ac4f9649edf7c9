/* Private to this folder: a stream's text as a terminal shows it, without colour codes, and where
 * each byte of that text stands in the stream. Both kinds of place count from the stream's start.
 */
#pragma once

#include "base/error.h"

enum {
    JX_ESCAPE = '\033'
};

typedef struct JxVisible JxVisible;

/* For a stream that has had no colour code before `place`. */
JxVisible *jx_visible_new(guint64 place);
void jx_visible_free(JxVisible *visible);

/* Takes the stream's next bytes, and gives their text, which lasts until the next call. What may be
 * the beginning of a code waits for that call. */
const GString *jx_visible_read(JxVisible *visible, const char *bytes, size_t length);
/* How much text there has been, up to the end of the last read. */
guint64 jx_visible_length(const JxVisible *visible);
/* Where the text's byte with this number stands in the stream. */
guint64 jx_visible_place(const JxVisible *visible, guint64 number);
/* Nothing before this place in the stream will be asked for again. False if no code is left to
 * remember, so that the text from there on is the stream itself. */
bool jx_visible_forget(JxVisible *visible, guint64 place);
