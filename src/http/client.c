/* How connections are made, and how their failures are worded. */
#include "http/private.h"

#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

enum {
    CONNECT_TIMEOUT_SECONDS = 20,
    KEEPALIVE_SECONDS = 15,
    MESSAGE_LIMIT = 4096,
};

JxHttp *jx_http_new(const JxOrigin *origin, JxHttpExplain explain, void *data)
{
    JxHttp *http = g_new(JxHttp, 1);
    *http = (JxHttp){.origin = origin, .explain = explain, .data = data, .multi = jx_multi_new()};
    return http;
}

void jx_http_free(JxHttp *http)
{
    if (!http)
        return;
    for (JxCall *call; (call = g_queue_peek_head(&http->calls));)
        jx_call_clear(&call);
    jx_multi_free(http->multi);
    g_free(http);
}

static curl_socket_t open_socket(void *data, curlsocktype purpose, struct curl_sockaddr *address)
{
    JxTransfer *transfer = data;
    int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    transfer->socket_error = fd < 0 ? errno : 0;
    return fd;
}

static void set_pem(CURL *easy, CURLoption option, GBytes *pem)
{
    if (!pem)
        return;
    struct curl_blob blob = {.flags = CURL_BLOB_COPY};
    blob.data = (void *)g_bytes_get_data(pem, &blob.len);
    curl_easy_setopt(easy, option, &blob);
}

static void set_tls(CURL *easy, const JxOrigin *origin)
{
    if (origin->authority || origin->insecure) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    set_pem(easy, CURLOPT_CAINFO_BLOB, origin->authority);
    set_pem(easy, CURLOPT_SSLCERT_BLOB, origin->certificate);
    set_pem(easy, CURLOPT_SSLKEY_BLOB, origin->key);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, origin->insecure ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, origin->insecure ? 0L : 2L);
}

/* Gives the URL to ask for: with a server name, that name stands in for the real host. */
static char *set_route(JxTransfer *transfer, const JxOrigin *origin)
{
    CURL *easy = transfer->easy;
    g_autofree char *host = NULL;
    g_autofree char *path = NULL;
    int port = -1;
    g_uri_split(origin->url, G_URI_FLAGS_ENCODED, NULL, NULL, &host, &port, &path, NULL, NULL,
                NULL);
    curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, origin->socket);
    if (origin->proxy || jx_origin_is_local(origin))
        curl_easy_setopt(easy, CURLOPT_PROXY, origin->proxy ? origin->proxy : "");
    if (!origin->server_name || !host)
        return g_strdup(origin->url);

    g_autofree char *rule = g_strdup_printf(strchr(host, ':') ? "::[%s]:" : "::%s:", host);
    transfer->routes = curl_slist_append(NULL, rule);
    curl_easy_setopt(easy, CURLOPT_CONNECT_TO, transfer->routes);
    return g_uri_join(G_URI_FLAGS_ENCODED, "https", NULL, origin->server_name, port, path, NULL,
                      NULL);
}

void jx_http_prepare(JxHttp *http, JxTransfer *transfer, const char *path)
{
    const JxOrigin *origin = http->origin;
    CURL *easy = transfer->easy = curl_easy_init();
    g_autofree char *base = set_route(transfer, origin);
    g_autofree char *url = g_strconcat(base, origin->prefix ? origin->prefix : "", path, NULL);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "jobexec/" JX_VERSION);
    /* A connection for each stream, so that pausing one never holds up another. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_SECONDS);
    /* A wait can be silent for hours: only probes tell that its server has gone. */
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_SECONDS);
    set_tls(easy, origin);
}

static JxErrorCode code_of_transfer(CURLcode code)
{
    switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
        return JX_ERROR_TIMED_OUT;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
        return JX_ERROR_DENIED;
    default:
        return JX_ERROR_UNREACHABLE;
    }
}

GError *jx_http_transfer_error(const JxHttp *http, const JxTransfer *transfer, CURLcode code)
{
    long os_error = 0;
    if (code == CURLE_COULDNT_CONNECT)
        curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &os_error);
    if (code == CURLE_COULDNT_CONNECT && !os_error)
        os_error = transfer->socket_error;
    const char *cause = *transfer->detail ? transfer->detail : curl_easy_strerror(code);
    if (os_error)
        cause = g_strerror((int)os_error);
    g_autofree char *message = http->explain(cause, (int)os_error, http->data);
    return g_error_new_literal(JX_ERROR, (int)code_of_transfer(code), message);
}

static JxErrorCode code_of_status(int status)
{
    switch (status) {
    case 400:
    case 422:
        return JX_ERROR_INVALID;
    case 401:
    case 403:
        return JX_ERROR_DENIED;
    case 404:
        return JX_ERROR_NOT_FOUND;
    case 409:
        return JX_ERROR_CONFLICT;
    default:
        return JX_ERROR_FAILED;
    }
}

GError *jx_http_status_error(int status, const char *body, size_t length)
{
    if ((status >= 200 && status < 300) || status == 101 || status == 304)
        return NULL;
    json_auto_t *json = json_loadb(body, length, 0, NULL);
    const char *message = jx_json_string(json, "message");
    g_autofree char *text =
        message ? g_strndup(message, MESSAGE_LIMIT) : g_strndup(body, MIN(length, MESSAGE_LIMIT));
    g_autofree char *shown = jx_printable(g_strstrip(text));
    int code = (int)code_of_status(status);
    return *shown ? g_error_new_literal(JX_ERROR, code, shown)
                  : g_error_new(JX_ERROR, code, "the server answered with status %d", status);
}

int jx_http_parse_header(GHashTable *headers, const char *line, size_t length)
{
    g_autofree char *text = g_strndup(line, length);
    const char *space = strchr(text, ' ');
    if (g_str_has_prefix(text, "HTTP/") && space)
        return (int)g_ascii_strtoll(space, NULL, 10);
    char *colon = strchr(text, ':');
    if (colon)
        g_hash_table_replace(headers, g_ascii_strdown(text, colon - text),
                             g_strdup(g_strstrip(colon + 1)));
    return 0;
}
