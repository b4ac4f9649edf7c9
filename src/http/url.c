#include "http/url.h"

#include <string.h>

char *jx_url_path(const char *format, ...)
{
    GString *path = g_string_new(NULL);
    va_list arguments;
    va_start(arguments, format);
    for (const char *mark; (mark = strstr(format, "%s")); format = mark + 2) {
        g_string_append_len(path, format, mark - format);
        g_string_append_uri_escaped(path, va_arg(arguments, const char *), NULL, FALSE);
    }
    va_end(arguments);
    return g_string_free(g_string_append(path, format), FALSE);
}

void jx_url_add_query(GString *path, const char *name, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(path, "%c%s=", strchr(path->str, '?') ? '&' : '?', name);
    g_string_append_uri_escaped(path, value, NULL, FALSE);
}
