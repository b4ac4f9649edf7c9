/* libcurl's callbacks only collect. The owner hears of it on a later turn of the loop, one event a
 * turn, and so may do anything in its callbacks. */
#include "http/private.h"

#include "base/loop.h"

#include <string.h>

enum {
    BODY_LIMIT = 256 << 20,
    READ_SIZE = 128 << 10,
};

struct JxCall {
    JxHttp *http;
    GList link;
    JxCall **slot;
    JxCallEvents events;
    void *data;

    char *method, *path; /* no path: nothing is sent */
    GBytes *upload;
    gint64 timeout_ms;
    JxTransfer transfer;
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

static void detach(JxCall *call)
{
    if (call->slot)
        *call->slot = NULL;
    g_queue_unlink(&call->http->calls, &call->link);
    jx_multi_remove(call->http->multi, &call->transfer);
    jx_source_clear(&call->delivery);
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

static bool is_torn_json(const JxReply *reply)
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
    if (!call->error && is_torn_json(&reply))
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

static void note_result(CURLcode code, void *data)
{
    JxCall *call = data;
    if (code != CURLE_OK && !call->error)
        call->error = jx_http_transfer_error(call->http, &call->transfer, code);
    call->finished = true;
    schedule(call);
}

static void set_headers(JxCall *call)
{
    const char *authorization = call->http->origin->authorization;
    if (authorization)
        g_ptr_array_add(call->header_lines, g_strconcat("Authorization: ", authorization, NULL));
    /* "Expect: 100-continue" would cost a round trip. */
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    for (guint i = 0; i < call->header_lines->len; i++)
        headers = curl_slist_append(headers, call->header_lines->pdata[i]);
    call->transfer.headers = headers;
    curl_easy_setopt(call->transfer.easy, CURLOPT_HTTPHEADER, headers);
}

static void send_request(JxCall *call)
{
    call->transfer = (JxTransfer){.finished = note_result, .data = call};
    jx_http_prepare(call->http, &call->transfer, call->path);
    CURL *easy = call->transfer.easy;
    set_headers(call);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, call->method);
    if (g_str_equal(call->method, "HEAD")) {
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    } else if (call->upload || g_str_equal(call->method, "POST")) {
        size_t length = 0;
        const char *bytes = call->upload ? g_bytes_get_data(call->upload, &length) : NULL;
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)length);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, bytes ? bytes : "");
    }
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)call->timeout_ms);
    if (call->events.bytes)
        curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)READ_SIZE);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, collect_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, call);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, collect_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, call);
    jx_multi_add(call->http->multi, &call->transfer);
}

void jx_call_pause(JxCall *call, bool paused)
{
    if (!call || call->paused == paused)
        return;
    call->paused = paused;
    if (call->throttled && !call->finished) {
        call->throttled = false;
        curl_easy_pause(call->transfer.easy, CURLPAUSE_CONT);
    }
    schedule(call);
}

static void proceed(JxCall *call, const GError *error)
{
    call->waiting = false;
    if (call->path && !error) {
        send_request(call);
        return;
    }
    call->error = error ? g_error_copy(error) : NULL;
    call->status = error ? 0 : 200;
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
