/* An image reference. Its canonical form must name the same image. */
#include "base/image_reference.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_autoptr(JxReference) reference = jx_reference_parse(text, NULL);
    if (!reference)
        return 0;
    g_autofree char *canonical = jx_reference_canonical(reference);
    g_autoptr(JxReference) again = jx_reference_parse(canonical, NULL);
    g_assert(again && g_str_equal(again->name, reference->name));
    return 0;
}
