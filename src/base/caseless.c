#include "base/caseless.h"

guint jx_caseless_hash(const void *text)
{
    guint hash = 0;
    for (const char *at = text; *at; at++)
        hash = hash * 33 + (guchar)g_ascii_tolower(*at);
    return hash;
}

gboolean jx_caseless_equal(const void *first, const void *second)
{
    return g_ascii_strcasecmp(first, second) == 0;
}
