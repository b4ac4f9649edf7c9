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
    CURLM *handle; /* NULL until it is open */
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
    jx_curl.multi_socket_action(transport->handle, fd, readiness, &count);
    for (const CURLMsg *message; (message = jx_curl.multi_info_read(transport->handle, &count));) {
        char *private = NULL;
        jx_curl.easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &private);
        const JxCurlTransfer *transfer = (JxCurlTransfer *)private;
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
    JxTransport *transport = g_new(JxTransport, 1);
    *transport = (JxTransport){.origin = origin, .explain = explain, .data = data};
    transport->watches = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, watch_free);
    return transport;
}

bool jx_transport_open(JxTransport *transport, GError **error)
{
    if (transport->handle)
        return true;
    if (!jx_curl_load(error))
        return false;
    jx_curl.global_init(CURL_GLOBAL_DEFAULT);
    transport->handle = jx_curl.multi_init();
    jx_curl.multi_setopt(transport->handle, CURLMOPT_SOCKETFUNCTION, watch_socket);
    jx_curl.multi_setopt(transport->handle, CURLMOPT_SOCKETDATA, transport);
    jx_curl.multi_setopt(transport->handle, CURLMOPT_TIMERFUNCTION, set_timer);
    jx_curl.multi_setopt(transport->handle, CURLMOPT_TIMERDATA, transport);
    jx_curl.multi_setopt(transport->handle, CURLMOPT_MAXCONNECTS, (long)IDLE_CONNECTIONS);
    return true;
}

void jx_transport_free(JxTransport *transport)
{
    if (transport->handle)
        jx_curl.multi_cleanup(transport->handle);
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
    JxCurlTransfer *transfer = data;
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
    jx_curl.easy_setopt(easy, option, &blob);
}

static void set_tls(CURL *easy, const JxOrigin *origin)
{
    if (origin->authority || origin->insecure) {
        jx_curl.easy_setopt(easy, CURLOPT_CAINFO, NULL);
        jx_curl.easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    set_pem(easy, CURLOPT_CAINFO_BLOB, origin->authority);
    set_pem(easy, CURLOPT_SSLCERT_BLOB, origin->certificate);
    set_pem(easy, CURLOPT_SSLKEY_BLOB, origin->key);
    jx_curl.easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, origin->insecure ? 0L : 1L);
    jx_curl.easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, origin->insecure ? 0L : 2L);
}

/* Returns the URL to ask for. If the origin has a server name, the URL has it in place of the host.
 */
static char *set_route(JxCurlTransfer *transfer, const JxOrigin *origin)
{
    CURL *easy = transfer->easy;
    g_autofree char *host = NULL;
    g_autofree char *path = NULL;
    int port = -1;
    g_uri_split(origin->url, G_URI_FLAGS_ENCODED, NULL, NULL, &host, &port, &path, NULL, NULL,
                NULL);
    jx_curl.easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, origin->socket);
    if (origin->proxy || jx_origin_is_local(origin))
        jx_curl.easy_setopt(easy, CURLOPT_PROXY, origin->proxy ? origin->proxy : "");
    if (!origin->server_name || !host)
        return g_strdup(origin->url);

    g_autofree char *rule = g_strdup_printf(strchr(host, ':') ? "::[%s]:" : "::%s:", host);
    transfer->routes = jx_curl.slist_append(NULL, rule);
    jx_curl.easy_setopt(easy, CURLOPT_CONNECT_TO, transfer->routes);
    return g_uri_join(G_URI_FLAGS_ENCODED, "https", NULL, origin->server_name, port, path, NULL,
                      NULL);
}

void jx_transport_prepare(const JxTransport *transport, JxCurlTransfer *transfer, const char *path)
{
    const JxOrigin *origin = transport->origin;
    CURL *easy = transfer->easy = jx_curl.easy_init();
    g_autofree char *base = set_route(transfer, origin);
    g_autofree char *url = g_strconcat(base, origin->prefix ? origin->prefix : "", path, NULL);
    jx_curl.easy_setopt(easy, CURLOPT_URL, url);
    jx_curl.easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    jx_curl.easy_setopt(easy, CURLOPT_USERAGENT, "jobexec/" JX_VERSION);
    /* A connection for each stream, so that pausing one never holds up another. */
    jx_curl.easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    jx_curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    jx_curl.easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    jx_curl.easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    jx_curl.easy_setopt(easy, CURLOPT_OPENSOCKETDATA, transfer);
    jx_curl.easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_SECONDS);
    /* A call can be silent for hours, so only keep-alive probes notice that the server has gone. */
    jx_curl.easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    jx_curl.easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, (long)KEEPALIVE_SECONDS);
    jx_curl.easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, (long)KEEPALIVE_SECONDS);
    set_tls(easy, origin);
}

void jx_transport_add(JxTransport *transport, JxCurlTransfer *transfer)
{
    jx_curl.easy_setopt(transfer->easy, CURLOPT_PRIVATE, transfer);
    jx_curl.easy_setopt(transfer->easy, CURLOPT_ERRORBUFFER, transfer->detail);
    jx_curl.multi_add_handle(transport->handle, transfer->easy);
}

void jx_transport_remove(JxTransport *transport, JxCurlTransfer *transfer)
{
    if (!transfer->easy)
        return;
    jx_curl.multi_remove_handle(transport->handle, transfer->easy);
    jx_curl.easy_cleanup(g_steal_pointer(&transfer->easy));
    jx_curl.slist_free_all(g_steal_pointer(&transfer->headers));
    jx_curl.slist_free_all(g_steal_pointer(&transfer->routes));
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

GError *jx_transport_error(const JxTransport *transport, const JxCurlTransfer *transfer,
                           CURLcode code)
{
    long os_error = 0;
    if (code == CURLE_COULDNT_CONNECT)
        jx_curl.easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &os_error);
    if (code == CURLE_COULDNT_CONNECT && !os_error)
        os_error = transfer->socket_error;
    const char *cause = *transfer->detail ? transfer->detail : jx_curl.easy_strerror(code);
    if (os_error)
        cause = g_strerror((int)os_error);
    g_autofree char *message = transport->explain(cause, (int)os_error, transport->data);
    return g_error_new_literal(
        JX_ERROR, (int)(os_error == EMFILE ? JX_ERROR_EXHAUSTED : code_of_transfer(code)), message);
}
