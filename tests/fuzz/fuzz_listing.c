/* A template of `ps --format`, then a line break and the engine's list of containers. */
#include "docker/listing.h"

#include <stdint.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    char *rest = text;
    g_autoptr(JxListing) listing = jx_listing_new(strsep(&rest, "\n"), size % 2, NULL);
    if (!listing)
        return 0;
    json_auto_t *containers = json_loads(rest ? rest : "", 0, NULL);
    g_autoptr(GString) shown = jx_listing_render(listing, containers);
    g_assert(g_utf8_validate(shown->str, (gssize)shown->len, NULL));
    return 0;
}
