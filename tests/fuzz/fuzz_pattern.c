/* The input is a filter's pattern, a newline, and a name. */
#include "workflow/run/filter_pattern.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_auto(GStrv) parts = g_strsplit(text, "\n", 2);
    if (g_strv_length(parts) < 2 || !jx_pattern_matches(parts[0], parts[1]))
        return 0;
    /* What matches a name also matches it in any folder, after two stars and a slash. */
    g_autofree char *pattern = g_strconcat("**/", parts[0], NULL);
    g_autofree char *name = g_strconcat("a/b/", parts[1], NULL);
    g_assert(jx_pattern_matches(pattern, name));
    return 0;
}
