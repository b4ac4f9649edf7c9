/* A file of summaries, as a crash or a full disk may leave it. What is read is written back the
 * same. */
#include "record/summary.h"

#include <stdint.h>

static GString *rewritten(const char *bytes, size_t size)
{
    g_autoptr(JxSummaries) summaries = jx_summaries_new();
    jx_summaries_parse(summaries, g_string_free(g_string_new_len(bytes, (gssize)size), FALSE),
                       size);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < summaries->all->len; i++) {
        g_assert(jx_summary_duration(summaries->all->pdata[i]) >= -1);
        jx_summary_append_line(text, summaries->all->pdata[i]);
    }
    return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autoptr(GString) once = rewritten((const char *)bytes, size);
    g_autoptr(GString) twice = rewritten(once->str, once->len);
    g_assert(g_utf8_validate(once->str, (gssize)once->len, NULL) && g_string_equal(once, twice));
    return 0;
}
