/* The frames of an attach stream. How the input is split must not matter. */
#include "docker/frames.h"

#include <stdint.h>

/* Each byte of output, after the number of its stream. */
static GString *decode(const uint8_t *data, size_t size, size_t step)
{
    GString *output = g_string_new(NULL);
    JxFrames frames = {0};
    g_autoptr(GError) error = NULL;
    for (size_t start = 0; start < size && !error; start += step) {
        const char *bytes = (const char *)data + start;
        size_t length = MIN(step, size - start);
        for (JxPiece piece; jx_frames_next(&frames, &bytes, &length, &piece, &error);) {
            for (size_t i = 0; i < piece.length; i++)
                g_string_append_c(g_string_append_c(output, (char)piece.stream), piece.bytes[i]);
        }
    }
    return g_string_append(output, error || !jx_frames_end(&frames, NULL) ? "broken" : "whole");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) whole = decode(data, size, size);
    g_autoptr(GString) split = decode(data, size, 1 + (size % 7));
    g_assert(g_string_equal(whole, split));
    return 0;
}
