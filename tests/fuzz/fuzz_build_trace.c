/* The input is one of BuildKit's status messages. */
#include "docker/build_trace.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    JxBuildTrace trace;
    jx_build_trace_init(&trace);
    g_autoptr(GString) text = g_string_new(NULL);
    jx_build_trace_read(&trace, data, size, text);
    g_assert(g_utf8_validate(text->str, (gssize)text->len, NULL));
    jx_build_trace_clear(&trace);
    return 0;
}
