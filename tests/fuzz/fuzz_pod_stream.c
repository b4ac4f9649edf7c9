/* What a pod sends: a WebSocket's frames, and in them the packets of a resumable stream. How the
 * input is split must not matter. */
#include "http/websocket.h"
#include "session/resumable.h"

static GString *decode(const uint8_t *data, size_t size, size_t step)
{
    GString *output = g_string_new(NULL);
    JxWebSocketReader reader = {0};
    JxResumable stream = {0};
    jx_resumable_queue(&stream, "sent", 4);
    for (size_t at = 0, used, length; at < size; at += used) {
        JxWebSocketPiece kind = jx_websocket_read(&reader, (const char *)data + at,
                                                  MIN(step, size - at), &used, &length);
        if (kind == JX_WEBSOCKET_END)
            break;
        if (kind != JX_WEBSOCKET_FIRST && kind != JX_WEBSOCKET_MORE)
            continue;
        g_autofree char *piece = g_memdup2(data + at + used - length, length);
        ptrdiff_t fresh = jx_resumable_take(&stream, piece, length);
        if (fresh < 0) {
            g_string_assign(output, "broken");
            break;
        }
        g_string_append_len(output, piece, fresh);
    }
    jx_resumable_clear(&stream);
    return output;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GString) whole = decode(data, size, size);
    g_autoptr(GString) split = decode(data, size, 1 + (size % 7));
    g_assert(g_string_equal(whole, split));
    return 0;
}
