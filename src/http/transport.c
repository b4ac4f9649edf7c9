#include "http/transport.h"

#include "base/loop.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

enum {
    IDLE_CONNECTIONS = 32,
    CONNECT_TIMEOUT_SECONDS = 20,
    KEEPALIVE_SECONDS = 15,
};

struct JxTransport {
    const JxOrigin *origin;
    JxHttpExplain explain;
    void *data;
    CURLM *handle;
    JxSource *timer;
    GHashTable *watches; /* by descriptor */
};

typedef struct {
    JxTransport *transport;
    int fd;
    JxSource *readable, *writable;
} Watch;

static void watch_free(void *data)
{
    Watch *watch = data;
    jx_source_clear(&watch->readable);
    jx_source_clear(&watch->writable);
    g_free(watch);
}

static void advance(JxTransport *transport, curl_socket_t fd, int readiness)
{
    int count = 0;
    curl_multi_socket_action(transport->handle, fd, readiness, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(transport->handle, &count));) {
        char *private = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
        const JxTransfer *transfer = (JxTransfer *)private;
        transfer->finished(message->data.result, transfer->data);
    }
}

static void on_readable(void *data)
{
    const Watch *watch = data;
    advance(watch->transport, watch->fd, CURL_CSELECT_IN);
}

static void on_writable(void *data)
{
    const Watch *watch = data;
    advance(watch->transport, watch->fd, CURL_CSELECT_OUT);
}

static void on_timer(void *data)
{
    advance(data, CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *easy, curl_socket_t fd, int wanted, void *data, void *unused)
{
    JxTransport *transport = data;
    g_hash_table_remove(transport->watches, &fd);
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    Watch *watch = g_new(Watch, 1);
    *watch = (Watch){.transport = transport, .fd = fd};
    g_hash_table_insert(transport->watches, &watch->fd, watch);
    if (wanted & CURL_POLL_IN)
        jx_when_readable(&watch->readable, fd, on_readable, watch);
    if (wanted & CURL_POLL_OUT)
        jx_when_writable(&watch->writable, fd, on_writable, watch);
    return 0;
}

static int set_timer(CURLM *handle, long milliseconds, void *data)
{
    JxTransport *transport = data;
    if (milliseconds < 0)
        jx_source_clear(&transport->timer);
    else
        jx_after(&transport->timer, milliseconds, on_timer, transport);
    return 0;
}

JxTransport *jx_transport_new(const JxOrigin *origin, JxHttpExplain explain, void *data)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    JxTransport *transport = g_new(JxTransport, 1);
    *transport = (JxTransport){.origin = origin, .explain = explain, .data = data};
    transport->handle = curl_multi_init();
    transport->watches = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, watch_free);
    curl_multi_setopt(transport->handle, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(transport->handle, CURLMOPT_SOCKETDATA, transport);
    curl_multi_setopt(transport->handle, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(transport->handle, CURLMOPT_TIMERDATA, transport);
    curl_multi_setopt(transport->handle, CURLMOPT_MAXCONNECTS, (long)IDLE_CONNECTIONS);
    return transport;
}

void jx_transport_free(JxTransport *transport)
{
    curl_multi_cleanup(transport->handle);
    jx_source_clear(&transport->timer);
    g_hash_table_unref(transport->watches);
    g_free(transport);
}

const JxOrigin *jx_transport_origin(const JxTransport *transport)
{
    return transport->origin;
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

/* Returns the URL to ask for. If the origin has a server name, the URL has it in place of the host.
 */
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

void jx_transport_prepare(const JxTransport *transport, JxTransfer *transfer, const char *path)
{
    const JxOrigin *origin = transport->origin;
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
    /* A call can be silent for hours, so only keep-alive probes notice that the server has gone. */
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_SECONDS);
    set_tls(easy, origin);
}

void jx_transport_add(JxTransport *transport, JxTransfer *transfer)
{
    curl_easy_setopt(transfer->easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(transfer->easy, CURLOPT_ERRORBUFFER, transfer->detail);
    curl_multi_add_handle(transport->handle, transfer->easy);
}

void jx_transport_remove(JxTransport *transport, JxTransfer *transfer)
{
    if (!transfer->easy)
        return;
    curl_multi_remove_handle(transport->handle, transfer->easy);
    curl_easy_cleanup(g_steal_pointer(&transfer->easy));
    curl_slist_free_all(g_steal_pointer(&transfer->headers));
    curl_slist_free_all(g_steal_pointer(&transfer->routes));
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

GError *jx_transport_error(const JxTransport *transport, const JxTransfer *transfer, CURLcode code)
{
    long os_error = 0;
    if (code == CURLE_COULDNT_CONNECT)
        curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &os_error);
    if (code == CURLE_COULDNT_CONNECT && !os_error)
        os_error = transfer->socket_error;
    const char *cause = *transfer->detail ? transfer->detail : curl_easy_strerror(code);
    if (os_error)
        cause = g_strerror((int)os_error);
    g_autofree char *message = transport->explain(cause, (int)os_error, transport->data);
    return g_error_new_literal(
        JX_ERROR, (int)(os_error == EMFILE ? JX_ERROR_EXHAUSTED : code_of_transfer(code)), message);
}
