/* libcurl's callbacks only collect what arrives. A call's owner is called back on a later turn of
 * the loop, once a turn, and so may do anything in its callbacks. */
#include "http/call.h"

#include "base/loop.h"
#include "base/text.h"
#include "http/transport.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    BODY_LIMIT = 256 << 20,
    READ_SIZE = 128 << 10,
    MESSAGE_LIMIT = 4096,
};

struct JxHttp {
    JxTransport *transport;
    GQueue calls;
    bool held;
};

struct JxCall {
    JxHttp *http;
    GList link;
    JxCall **slot;
    JxCallEvents events;
    void *data;

    char *method, *path; /* `path` is NULL for jx_http_answer(), which sends nothing */
    GBytes *upload;
    int upload_pipe; /* or -1 */
    JxSource *upload_ready;
    gint64 timeout_ms;
    JxCurlTransfer transfer;
    GPtrArray *header_lines;

    int status;
    GHashTable *headers;
    GString *body;
    json_t *json;
    GError *error;
    bool waiting, header_due, finished, paused;
    bool throttled; /* libcurl has been told to stop reading */
    JxSource *delivery;
};

JxHttp *jx_http_new(const JxOrigin *origin, JxHttpExplain explain, void *data)
{
    JxHttp *http = g_new(JxHttp, 1);
    *http = (JxHttp){.transport = jx_transport_new(origin, explain, data)};
    return http;
}

void jx_http_free(JxHttp *http)
{
    if (!http)
        return;
    for (JxCall *call; (call = g_queue_peek_head(&http->calls));)
        jx_call_clear(&call);
    jx_transport_free(http->transport);
    g_free(http);
}

JxTransport *jx_http_transport(const JxHttp *http)
{
    return http->transport;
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

static void detach(JxCall *call)
{
    if (call->slot)
        *call->slot = NULL;
    g_queue_unlink(&call->http->calls, &call->link);
    jx_transport_remove(call->http->transport, &call->transfer);
    jx_source_clear(&call->delivery);
    jx_source_clear(&call->upload_ready);
}

static void call_free(JxCall *call)
{
    g_free(call->method);
    g_free(call->path);
    g_bytes_unref(call->upload);
    g_ptr_array_unref(call->header_lines);
    g_hash_table_unref(call->headers);
    g_string_free(call->body, TRUE);
    json_decref(call->json);
    g_clear_error(&call->error);
    g_free(call);
}

void jx_call_clear(JxCall **slot)
{
    JxCall *call = slot ? *slot : NULL;
    if (!call)
        return;
    detach(call);
    if (call->events.dropped)
        call->events.dropped(call->data);
    call_free(call);
}

static bool is_accepted(const JxCall *call)
{
    return call->status >= 200 && call->status < 300;
}

static bool has_bytes_due(const JxCall *call)
{
    return call->events.bytes && call->body->len && is_accepted(call);
}

bool jx_reply_is_open_ended(const JxReply *reply)
{
    return !g_hash_table_contains(reply->headers, "content-length") &&
           !g_hash_table_contains(reply->headers, "transfer-encoding");
}

static bool is_cut_json(const JxReply *reply)
{
    char first = reply->body->str[0];
    return !reply->json && (first == '{' || first == '[') && jx_reply_is_open_ended(reply);
}

static void deliver_reply(JxCall *call)
{
    detach(call);
    const GString *body = call->body;
    if (body->len)
        call->json = json_loadb(body->str, body->len, JSON_ALLOW_NUL, NULL);
    JxReply reply = {
        .status = call->status, .json = call->json, .body = body, .headers = call->headers};
    if (!call->error)
        call->error = jx_http_status_error(call->status, body->str, body->len);
    if (!call->error && is_cut_json(&reply))
        jx_fail(&call->error, JX_ERROR_UNREACHABLE, "the server's reply was cut before its end");
    reply.error = call->error;
    if (call->events.done)
        call->events.done(&reply, call->data);
    call_free(call);
}

static void deliver(void *data);

static void schedule(JxCall *call)
{
    bool due = call->header_due || (!call->paused && (call->finished || has_bytes_due(call)));
    if (!due)
        jx_source_clear(&call->delivery);
    else if (!call->delivery)
        jx_after(&call->delivery, 0, deliver, call);
}

static void deliver(void *data)
{
    JxCall *call = data;
    if (call->header_due) {
        call->header_due = false;
        schedule(call);
        call->events.header(call->data);
    } else if (has_bytes_due(call)) {
        g_autoptr(GString) bytes = call->body;
        call->body = g_string_new(NULL);
        schedule(call);
        call->events.bytes(bytes->str, bytes->len, call->data);
    } else {
        deliver_reply(call);
    }
}

static size_t collect_header(char *line, size_t unit, size_t length, void *data)
{
    JxCall *call = data;
    int status = jx_http_parse_header(call->headers, line, length);
    if (status)
        call->status = status;
    bool is_last = *line == '\r' || *line == '\n';
    if (is_last && is_accepted(call) && call->events.header) {
        call->header_due = true;
        schedule(call);
    }
    return length;
}

static size_t collect_body(char *bytes, size_t unit, size_t length, void *data)
{
    JxCall *call = data;
    if (call->paused) {
        call->throttled = true;
        return CURL_WRITEFUNC_PAUSE;
    }
    if (call->body->len + length > BODY_LIMIT) {
        jx_fail(&call->error, JX_ERROR_FAILED, "the server's reply is larger than %d MiB",
                BODY_LIMIT >> 20);
        return 0;
    }
    g_string_append_len(call->body, bytes, (gssize)length);
    schedule(call);
    return length;
}

static void resume_upload(void *data)
{
    JxCall *call = data;
    jx_source_clear(&call->upload_ready);
    if (!call->finished)
        jx_curl.easy_pause(call->transfer.easy, CURLPAUSE_CONT);
}

static size_t read_upload(char *buffer, size_t unit, size_t length, void *data)
{
    JxCall *call = data;
    ssize_t count = read(call->upload_pipe, buffer, length);
    if (count >= 0 || errno != EAGAIN)
        return count >= 0 ? (size_t)count : CURL_READFUNC_ABORT;
    jx_when_readable(&call->upload_ready, call->upload_pipe, resume_upload, call);
    return CURL_READFUNC_PAUSE;
}

static void note_result(CURLcode code, void *data)
{
    JxCall *call = data;
    if (code != CURLE_OK && !call->error)
        call->error = jx_transport_error(call->http->transport, &call->transfer, code);
    call->finished = true;
    schedule(call);
}

static void set_headers(JxCall *call)
{
    const char *authorization = jx_transport_origin(call->http->transport)->authorization;
    if (authorization)
        g_ptr_array_add(call->header_lines, g_strconcat("Authorization: ", authorization, NULL));
    /* "Expect: 100-continue" would cost a round trip. */
    struct curl_slist *headers = jx_curl.slist_append(NULL, "Expect:");
    for (guint i = 0; i < call->header_lines->len; i++)
        headers = jx_curl.slist_append(headers, call->header_lines->pdata[i]);
    call->transfer.headers = headers;
    jx_curl.easy_setopt(call->transfer.easy, CURLOPT_HTTPHEADER, headers);
}

static void send_request(JxCall *call)
{
    call->transfer = (JxCurlTransfer){.finished = note_result, .data = call};
    jx_transport_prepare(call->http->transport, &call->transfer, call->path);
    CURL *easy = call->transfer.easy;
    set_headers(call);
    jx_curl.easy_setopt(easy, CURLOPT_CUSTOMREQUEST, call->method);
    if (g_str_equal(call->method, "HEAD")) {
        jx_curl.easy_setopt(easy, CURLOPT_NOBODY, 1L);
    } else if (call->upload_pipe >= 0) {
        fcntl(call->upload_pipe, F_SETFL, O_NONBLOCK);
        jx_curl.easy_setopt(easy, CURLOPT_UPLOAD, 1L);
        jx_curl.easy_setopt(easy, CURLOPT_READFUNCTION, read_upload);
        jx_curl.easy_setopt(easy, CURLOPT_READDATA, call);
        /* The body could not be sent again if an idle connection turned out to be closed. */
        jx_curl.easy_setopt(easy, CURLOPT_FRESH_CONNECT, 1L);
    } else if (call->upload || g_str_equal(call->method, "POST")) {
        size_t length = 0;
        const char *bytes = call->upload ? g_bytes_get_data(call->upload, &length) : NULL;
        jx_curl.easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)length);
        jx_curl.easy_setopt(easy, CURLOPT_POSTFIELDS, bytes ? bytes : "");
    }
    jx_curl.easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)call->timeout_ms);
    if (call->events.bytes)
        jx_curl.easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)READ_SIZE);
    jx_curl.easy_setopt(easy, CURLOPT_HEADERFUNCTION, collect_header);
    jx_curl.easy_setopt(easy, CURLOPT_HEADERDATA, call);
    jx_curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, collect_body);
    jx_curl.easy_setopt(easy, CURLOPT_WRITEDATA, call);
    jx_transport_add(call->http->transport, &call->transfer);
}

void jx_call_pause(JxCall *call, bool paused)
{
    if (!call || call->paused == paused)
        return;
    call->paused = paused;
    if (call->throttled && !call->finished) {
        call->throttled = false;
        jx_curl.easy_pause(call->transfer.easy, CURLPAUSE_CONT);
    }
    schedule(call);
}

static void proceed(JxCall *call, const GError *error)
{
    call->waiting = false;
    call->error = error ? g_error_copy(error) : NULL;
    if (!error && jx_transport_open(call->http->transport, &call->error) && call->path) {
        send_request(call);
        return;
    }
    call->status = call->error ? 0 : 200;
    call->finished = true;
    schedule(call);
}

static JxCall *call_new(JxCall **slot, JxHttp *http, const JxCallEvents *events, void *data)
{
    JxCall *call = g_new(JxCall, 1);
    *call = (JxCall){
        .http = http,
        .link.data = call,
        .slot = slot,
        .events = *events,
        .data = data,
        .header_lines = g_ptr_array_new_with_free_func(g_free),
        .headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .body = g_string_new(NULL),
        .waiting = true,
    };
    jx_call_clear(slot);
    if (slot)
        *slot = call;
    g_queue_push_tail_link(&http->calls, &call->link);
    return call;
}

void jx_http_call(JxCall **slot, JxHttp *http, const JxRequest *request, const JxCallEvents *events,
                  void *data)
{
    JxCall *call = call_new(slot, http, events, data);
    call->method = g_strdup(request->method ? request->method : "GET");
    call->path = g_strdup(request->path);
    call->timeout_ms = request->timeout_ms;
    call->upload_pipe = request->body_pipe ? *request->body_pipe : -1;
    const char *type = request->content_type;
    if (request->json) {
        char *text = jx_json_dump(request->json, JSON_COMPACT);
        call->upload = g_bytes_new_take(text, strlen(text));
        type = type ? type : "application/json";
    } else if (request->body) {
        call->upload = g_bytes_ref(request->body);
    }
    /* With no value, this removes libcurl's default of a web form. */
    g_ptr_array_add(call->header_lines, g_strconcat("Content-Type: ", type, NULL));
    if (request->header)
        g_ptr_array_add(call->header_lines, g_strdup(request->header));
    if (!http->held)
        proceed(call, NULL);
}

void jx_http_answer(JxCall **slot, JxHttp *http, json_t *json, const JxCallEvents *events,
                    void *data)
{
    JxCall *call = call_new(slot, http, events, data);
    call->json = json_incref(json);
    if (!http->held)
        proceed(call, NULL);
}

void jx_http_hold(JxHttp *http)
{
    http->held = true;
}

void jx_http_release(JxHttp *http, const GError *error)
{
    http->held = false;
    for (const GList *link = http->calls.head; link; link = link->next) {
        JxCall *call = link->data;
        if (call->waiting)
            proceed(call, error);
    }
}
