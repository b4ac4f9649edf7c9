#include "http/origin.h"

#include "base/text.h"

#include <string.h>

enum {
    PEM_LIMIT = 16 << 20
};

void jx_origin_clear(JxOrigin *origin)
{
    g_free(origin->url);
    g_free(origin->socket);
    g_free(origin->proxy);
    g_bytes_unref(origin->authority);
    g_bytes_unref(origin->certificate);
    g_bytes_unref(origin->key);
    g_free(origin->server_name);
    g_free(origin->prefix);
    g_free(origin->authorization);
    *origin = (JxOrigin){0};
}

GBytes *jx_origin_read_pem(const char *path, GError **error)
{
    char *text = jx_read_text(path, PEM_LIMIT, error);
    return text ? g_bytes_new_take(text, strlen(text)) : NULL;
}

bool jx_origin_is_local(const JxOrigin *origin)
{
    g_autofree char *host = NULL;
    g_uri_split_network(origin->url, G_URI_FLAGS_ENCODED, NULL, &host, NULL, NULL);
    return origin->socket ||
           (host && (g_str_equal(host, "localhost") || g_str_equal(host, "::1") ||
                     (g_str_has_prefix(host, "127.") && g_hostname_is_ip_address(host))));
}

bool jx_origin_has_tls(const JxOrigin *origin)
{
    return g_str_has_prefix(origin->url, "https:");
}
