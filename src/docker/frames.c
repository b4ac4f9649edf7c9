#include "docker/frames.h"

#include "base/text.h"

#include <string.h>

enum {
    ENGINE_ERROR_STREAM = 3
};

/* False while the header is not whole. */
static bool read_header(JxFrames *frames, const char **bytes, size_t *length)
{
    size_t count = MIN(*length, sizeof frames->header - frames->header_length);
    memcpy(frames->header + frames->header_length, *bytes, count);
    frames->header_length += count;
    *bytes += count;
    *length -= count;
    if (frames->header_length < sizeof frames->header)
        return false;
    frames->header_length = 0;
    memcpy(&frames->left, frames->header + 4, sizeof frames->left);
    frames->left = GUINT32_FROM_BE(frames->left);
    return true;
}

bool jx_frames_next(JxFrames *frames, const char **bytes, size_t *length, JxPiece *piece,
                    GError **error)
{
    const guint8 *header = frames->header;
    while (!frames->raw && !frames->left) {
        if (!*length || !read_header(frames, bytes, length))
            return false;
        if (header[0] > ENGINE_ERROR_STREAM || header[1] || header[2] || header[3])
            return jx_fail(error, JX_ERROR_FAILED, "the engine's output stream is malformed");
    }
    if (!*length)
        return false;

    size_t count = frames->raw ? *length : MIN(*length, frames->left);
    *piece = (JxPiece){.stream = header[0] == 2 ? 2 : 1, .bytes = *bytes, .length = count};
    *bytes += count;
    *length -= count;
    if (!frames->raw)
        frames->left -= count;
    if (header[0] != ENGINE_ERROR_STREAM)
        return true;
    g_autofree char *text = g_strndup(piece->bytes, count);
    g_autofree char *shown = jx_printable(g_strstrip(text));
    return jx_fail(error, JX_ERROR_FAILED, "the engine failed: %s", shown);
}

bool jx_frames_end(const JxFrames *frames, GError **error)
{
    return (!frames->header_length && !frames->left) ||
           jx_fail(error, JX_ERROR_UNREACHABLE, "the engine's output stream was cut");
}
