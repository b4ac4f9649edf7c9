/* The frames that carry stdout and stderr on one connection (attach, exec and logs). */
#pragma once

#include "base/error.h"

/* All zeros is the start of a stream. */
typedef struct {
    bool raw; /* a terminal's output: it has no frames, and all of it is stream 1 */
    guint8 header[8];
    size_t header_length;
    guint32 left; /* of the payload */
} JxFrames;

typedef struct {
    int stream; /* 1 for stdout, 2 for stderr */
    const char *bytes;
    size_t length;
} JxPiece;

/* Takes the next piece of payload off the front of the input. False when the input is used up, or
 * with `error` when the stream is broken or carries an error of the engine's. */
bool jx_frames_next(JxFrames *frames, const char **bytes, size_t *length, JxPiece *piece,
                    GError **error);
/* Fails if the stream ended inside a frame. */
bool jx_frames_end(const JxFrames *frames, GError **error);
