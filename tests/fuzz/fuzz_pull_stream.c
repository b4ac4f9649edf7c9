/* What an engine says during a pull, in two pieces. */
#include "docker/pull_stream.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    const char *text = (const char *)data;
    g_autoptr(JxPullStream) stream = jx_pull_stream_new();
    g_autoptr(GError) error = NULL;
    bool moved = false;
    bool good = jx_pull_stream_feed(stream, text, size / 2, &moved, &error) &&
                jx_pull_stream_feed(stream, text + (size / 2), size - (size / 2), &moved, &error) &&
                jx_pull_stream_end(stream, JX_PULL_PROOF_LAYERS, &error);
    g_assert(good == !error);
    JxPullProgress progress = {0};
    jx_pull_stream_measure(stream, &progress);
    g_assert(progress.bytes >= 0 && progress.bytes <= progress.bytes_total);
    return 0;
}
