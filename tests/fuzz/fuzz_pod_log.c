/* A pod's log. How it is split must not matter, and reading it again must give nothing new. */
#include "kube/log_cursor.h"

#include <stdint.h>

static GString *read_log(JxLogCursor *cursor, const uint8_t *data, size_t size, size_t step)
{
    GString *output = g_string_new(NULL);
    g_free(jx_log_cursor_restart(cursor));
    for (size_t start = 0; start < size; start += step)
        jx_log_cursor_feed(cursor, (const char *)data + start, MIN(step, size - start), output);
    return output;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(JxLogCursor) first = jx_log_cursor_new();
    g_autoptr(JxLogCursor) second = jx_log_cursor_new();
    g_autoptr(GString) whole = read_log(first, data, size, size);
    g_autoptr(GString) split = read_log(second, data, size, 1 + (size % 11));
    g_assert(g_string_equal(whole, split));
    g_autoptr(GString) again = read_log(first, data, size, size);
    g_assert(again->len == 0);
    return 0;
}
