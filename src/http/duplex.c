/* libcurl has no transfer that sends and receives without end, so it only makes the connection
 * (and its TLS); this file writes the request and parses the reply's header. */
#include "http/duplex.h"

#include "base/loop.h"
#include "http/transport.h"

#include <string.h>
#include <sys/socket.h>

enum {
    READ_SIZE = 128 << 10,
    HEADER_LIMIT = 64 << 10,
};

struct JxDuplex {
    JxTransport *transport;
    const char *method;
    char *path;
    char *rest; /* of the request: its own headers, and its body */
    JxDuplexEvents events;
    void *data;

    JxCall *ready; /* answered once the client no longer holds its calls */
    JxCurlTransfer transfer;
    CURLcode result;
    curl_socket_t fd;
    JxSource *readable, *read_soon, *writable;

    GString *received; /* the reply's header; later, the output that came along with it */
    GBytes *request;   /* until it is sent */
    GQueue input;      /* of GBytes: TLS must be offered the same bytes at the same address again */
    size_t sent;       /* of the request, or else of the queue's head */
    size_t queued;
    bool connected, paused, ended, wrote, input_closing, input_closed;
};

static void stop_reading(JxDuplex *duplex)
{
    jx_source_clear(&duplex->readable);
    jx_source_clear(&duplex->read_soon);
}

static void drop_input(JxDuplex *duplex)
{
    g_queue_clear_full(&duplex->input, (GDestroyNotify)g_bytes_unref);
    duplex->queued = 0;
    duplex->input_closed = true;
    jx_source_clear(&duplex->writable);
}

/* Takes over `error`. */
static void end(JxDuplex *duplex, GError *error)
{
    duplex->ended = true;
    stop_reading(duplex);
    drop_input(duplex);
    duplex->events.closed(error, duplex->data);
    g_clear_error(&error);
}

static void end_by(JxDuplex *duplex, CURLcode code)
{
    end(duplex, jx_transport_error(duplex->transport, &duplex->transfer, code));
}

/* CURLE_OK once all of `bytes` is out. */
static CURLcode send_rest(JxDuplex *duplex, GBytes *bytes)
{
    size_t length = 0;
    const char *start = g_bytes_get_data(bytes, &length);
    while (duplex->sent < length) {
        size_t count = 0;
        CURLcode code = jx_curl.easy_send(duplex->transfer.easy, start + duplex->sent,
                                          length - duplex->sent, &count);
        if (code != CURLE_OK)
            return code;
        duplex->sent += count;
    }
    duplex->sent = 0;
    return CURLE_OK;
}

static void send_input(void *data)
{
    JxDuplex *duplex = data;
    for (GBytes *head; (head = g_queue_peek_head(&duplex->input));) {
        CURLcode code = send_rest(duplex, head);
        if (code == CURLE_AGAIN)
            return;
        if (code != CURLE_OK) {
            /* The other side has stopped reading; what it wrote is still to be read. */
            drop_input(duplex);
            break;
        }
        duplex->queued -= g_bytes_get_size(head);
        g_bytes_unref(g_queue_pop_head(&duplex->input));
    }
    jx_source_clear(&duplex->writable);
    if (duplex->input_closing) {
        shutdown(duplex->fd, SHUT_WR);
        duplex->input_closed = true;
    }
    duplex->events.drained(duplex->data);
}

/* The server discards what arrives before it has answered. */
static void watch_input(JxDuplex *duplex)
{
    if (duplex->connected && !duplex->input_closed && !duplex->writable &&
        (duplex->queued || duplex->input_closing))
        jx_when_writable(&duplex->writable, duplex->fd, send_input, duplex);
}

static void receive(void *data);

static void watch_output(JxDuplex *duplex)
{
    if (duplex->paused && duplex->connected) {
        stop_reading(duplex);
        return;
    }
    if (!duplex->readable)
        jx_when_readable(&duplex->readable, duplex->fd, receive, duplex);
    /* Bytes that we or the TLS library hold already do not make the socket readable. */
    if (duplex->received->len || jx_origin_has_tls(jx_transport_origin(duplex->transport)))
        jx_after(&duplex->read_soon, 0, receive, duplex);
}

/* Gives the status, and how long the body is; -1 if it lasts until the connection ends. */
static int parse_header(const char *text, size_t length, gint64 *body_length)
{
    g_autoptr(GHashTable) headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *header = g_strndup(text, length);
    int status = 0;
    for (char *rest = header; rest;) {
        const char *line = strsep(&rest, "\n");
        int found = jx_http_parse_header(headers, line, strlen(line));
        status = found ? found : status;
    }
    const char *stated = g_hash_table_lookup(headers, "content-length");
    *body_length = stated ? g_ascii_strtoll(stated, NULL, 10) : -1;
    if (g_hash_table_contains(headers, "transfer-encoding"))
        *body_length = 0;
    return status;
}

static void read_reply(JxDuplex *duplex, bool is_whole)
{
    GString *received = duplex->received;
    is_whole = is_whole || received->len > HEADER_LIMIT;
    const char *blank = memmem(received->str, received->len, "\r\n\r\n", 4);
    if (!blank) {
        if (is_whole)
            end_by(duplex, CURLE_GOT_NOTHING);
        return;
    }
    size_t header_length = blank + 4 - received->str;
    size_t rest = received->len - header_length;
    gint64 body_length = 0;
    int status = parse_header(received->str, header_length, &body_length);
    GError *error = jx_http_status_error(status, blank + 4, rest);
    if (!error) {
        g_string_erase(received, 0, (gssize)header_length);
        duplex->connected = true;
        watch_output(duplex);
        watch_input(duplex);
        duplex->events.connected(duplex->data);
    } else if (is_whole || (body_length >= 0 && rest >= (size_t)body_length)) {
        end(duplex, error);
    } else {
        g_error_free(error);
    }
}

static void receive(void *data)
{
    JxDuplex *duplex = data;
    if (duplex->connected && duplex->received->len) {
        g_autoptr(GString) early = duplex->received;
        duplex->received = g_string_new(NULL);
        watch_output(duplex);
        duplex->events.bytes(early->str, early->len, duplex->data);
        return;
    }
    char buffer[READ_SIZE];
    size_t count = 0;
    CURLcode code = jx_curl.easy_recv(duplex->transfer.easy, buffer, sizeof buffer, &count);
    if (code == CURLE_AGAIN)
        return;
    /* A server that closes with input unread resets the connection: that is a normal end. */
    if (code != CURLE_OK && !(duplex->connected && duplex->wrote)) {
        end_by(duplex, code);
    } else if (!duplex->connected) {
        g_string_append_len(duplex->received, buffer, (gssize)count);
        watch_output(duplex);
        read_reply(duplex, count == 0);
    } else if (count == 0) {
        end(duplex, NULL);
    } else {
        watch_output(duplex);
        duplex->events.bytes(buffer, count, duplex->data);
    }
}

static void send_request(void *data)
{
    JxDuplex *duplex = data;
    CURLcode code = duplex->result ? duplex->result : send_rest(duplex, duplex->request);
    if (code == CURLE_AGAIN) {
        jx_when_writable(&duplex->writable, duplex->fd, send_request, duplex);
    } else if (code != CURLE_OK) {
        end_by(duplex, code);
    } else {
        jx_source_clear(&duplex->writable);
        watch_output(duplex);
    }
}

static void note_connection(CURLcode code, void *data)
{
    JxDuplex *duplex = data;
    duplex->result = code;
    jx_curl.easy_getinfo(duplex->transfer.easy, CURLINFO_ACTIVESOCKET, &duplex->fd);
    jx_after(&duplex->writable, 0, send_request, duplex);
}

static GBytes *format_request(const JxDuplex *duplex)
{
    const JxOrigin *origin = jx_transport_origin(duplex->transport);
    const char *host = strstr(origin->url, "://") + 3;
    int host_length = (int)strcspn(host, "/");
    g_autofree char *login =
        origin->authorization ? g_strconcat("Authorization: ", origin->authorization, "\r\n", NULL)
                              : g_strdup("");
    char *text =
        g_strdup_printf("%s %s%s%s HTTP/1.1\r\nHost: %.*s\r\n"
                        "User-Agent: jobexec/" JX_VERSION "\r\nConnection: Upgrade\r\n%s%s",
                        duplex->method, host + host_length, origin->prefix ? origin->prefix : "",
                        duplex->path, host_length, host, login, duplex->rest);
    return g_bytes_new_take(text, strlen(text));
}

static void connect_to_server(const JxReply *ready, void *data)
{
    JxDuplex *duplex = data;
    if (ready->error) {
        end(duplex, g_error_copy(ready->error));
        return;
    }
    duplex->request = format_request(duplex);
    duplex->transfer = (JxCurlTransfer){.finished = note_connection, .data = duplex};
    jx_transport_prepare(duplex->transport, &duplex->transfer, duplex->path);
    jx_curl.easy_setopt(duplex->transfer.easy, CURLOPT_CONNECT_ONLY, 1L);
    jx_curl.easy_setopt(duplex->transfer.easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    jx_transport_add(duplex->transport, &duplex->transfer);
}

/* Takes over `rest`. */
static JxDuplex *open_duplex(JxHttp *http, const char *method, const char *path, char *rest,
                             const JxDuplexEvents *events, void *data)
{
    JxDuplex *duplex = g_new(JxDuplex, 1);
    *duplex = (JxDuplex){
        .transport = jx_http_transport(http),
        .path = g_strdup(path),
        .method = method,
        .rest = rest,
        .events = *events,
        .data = data,
        .received = g_string_new(NULL),
    };
    jx_http_answer(&duplex->ready, http, NULL, &(JxCallEvents){.done = connect_to_server}, duplex);
    return duplex;
}

JxDuplex *jx_duplex_open(JxHttp *http, const char *path, const json_t *body,
                         const JxDuplexEvents *events, void *data)
{
    g_autofree char *text = body ? jx_json_dump(body, JSON_COMPACT) : g_strdup("");
    char *rest = g_strdup_printf(
        "Upgrade: tcp\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
        strlen(text), text);
    return open_duplex(http, "POST", path, rest, events, data);
}

JxDuplex *jx_duplex_upgrade(JxHttp *http, const char *path, const char *headers,
                            const JxDuplexEvents *events, void *data)
{
    return open_duplex(http, "GET", path, g_strconcat(headers, "\r\n", NULL), events, data);
}

void jx_duplex_free(JxDuplex *duplex)
{
    jx_call_clear(&duplex->ready);
    stop_reading(duplex);
    drop_input(duplex);
    jx_transport_remove(duplex->transport, &duplex->transfer);
    g_bytes_unref(duplex->request);
    g_string_free(duplex->received, TRUE);
    g_free(duplex->path);
    g_free(duplex->rest);
    g_free(duplex);
}

void jx_duplex_pause(JxDuplex *duplex, bool paused)
{
    duplex->paused = paused;
    if (duplex->connected && !duplex->ended)
        watch_output(duplex);
}

void jx_duplex_write(JxDuplex *duplex, const void *bytes, size_t length)
{
    if (!jx_duplex_takes_input(duplex) || !length)
        return;
    g_queue_push_tail(&duplex->input, g_bytes_new(bytes, length));
    duplex->queued += length;
    duplex->wrote = true;
    watch_input(duplex);
}

size_t jx_duplex_queued(const JxDuplex *duplex)
{
    return duplex->queued;
}

bool jx_duplex_takes_input(const JxDuplex *duplex)
{
    return !duplex->input_closing && !duplex->input_closed;
}

void jx_duplex_close_input(JxDuplex *duplex)
{
    duplex->input_closing = true;
    watch_input(duplex);
}
