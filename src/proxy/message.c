#include "proxy/message.h"

#include <http_parser.h>
#include <string.h>

#define VIA "1.1 jobexec"

static int on_target(http_parser *parser, const char *bytes, size_t length)
{
    g_string_append_len(((JxMessage *)parser->data)->target, bytes, (gssize)length);
    return 0;
}

static int add_to_field(JxMessage *message, bool is_value, const char *bytes, size_t length)
{
    GPtrArray *fields = message->fields;
    if (message->state != JX_MESSAGE_IN_HEAD) /* a trailer */
        return 0;
    if (!fields->len || is_value != message->is_in_value)
        g_ptr_array_add(fields, g_string_new(NULL));
    message->is_in_value = is_value;
    g_string_append_len(fields->pdata[fields->len - 1], bytes, (gssize)length);
    return 0;
}

static int on_name(http_parser *parser, const char *bytes, size_t length)
{
    /* The library lets a blank pass, which the engine would read as part of the line before. */
    return memchr(bytes, ' ', length) ? 1 : add_to_field(parser->data, false, bytes, length);
}

static int on_value(http_parser *parser, const char *bytes, size_t length)
{
    return add_to_field(parser->data, true, bytes, length);
}

static int on_head_read(http_parser *parser)
{
    JxMessage *message = parser->data;
    message->method = http_method_str(parser->method);
    message->status = parser->status_code;
    message->state = JX_MESSAGE_IN_BODY;
    http_parser_pause(parser, true);
    return 0;
}

static int on_body(http_parser *parser, const char *bytes, size_t length)
{
    GString *body = ((JxMessage *)parser->data)->body;
    return g_string_append_len(body, bytes, (gssize)length)->len > JX_BODY_LIMIT;
}

static int on_whole(http_parser *parser)
{
    ((JxMessage *)parser->data)->state = JX_MESSAGE_WHOLE;
    http_parser_pause(parser, true);
    return 0;
}

static void free_field(void *field)
{
    g_string_free(field, TRUE);
}

JxMessage *jx_message_new(bool is_reply)
{
    JxMessage *message = g_new(JxMessage, 1);
    *message = (JxMessage){.target = g_string_new(NULL),
                           .body = g_string_new(NULL),
                           .fields = g_ptr_array_new_with_free_func(free_field),
                           .parser = g_new0(http_parser, 1)};
    http_parser_set_max_header_size(JX_HEAD_LIMIT);
    http_parser_init(message->parser, is_reply ? HTTP_RESPONSE : HTTP_REQUEST);
    message->parser->data = message;
    return message;
}

void jx_message_free(JxMessage *message)
{
    if (!message)
        return;
    g_string_free(message->target, TRUE);
    g_string_free(message->body, TRUE);
    g_ptr_array_unref(message->fields);
    g_free(message->parser);
    g_free(message);
}

static void execute(JxMessage *message, const char **bytes, size_t *length, size_t most)
{
    static const http_parser_settings settings = {.on_url = on_target,
                                                  .on_header_field = on_name,
                                                  .on_header_value = on_value,
                                                  .on_headers_complete = on_head_read,
                                                  .on_body = on_body,
                                                  .on_message_complete = on_whole};
    size_t taken = http_parser_execute(message->parser, &settings, *bytes, most);
    *bytes += taken;
    *length -= taken;
    if (HTTP_PARSER_ERRNO(message->parser) == HPE_PAUSED)
        http_parser_pause(message->parser, false);
}

bool jx_message_feed(JxMessage *message, const char **bytes, size_t *length, GError **error)
{
    JxMessageState before = message->state;
    if (*length && before != JX_MESSAGE_WHOLE)
        execute(message, bytes, length, *length);
    /* The parser pauses before the last byte of the head. */
    if (before == JX_MESSAGE_IN_HEAD && message->state == JX_MESSAGE_IN_BODY)
        execute(message, bytes, length, 1);

    enum http_errno fault = HTTP_PARSER_ERRNO(message->parser);
    fault = fault == HPE_CB_header_field ? HPE_INVALID_HEADER_TOKEN : fault;
    if (fault == HPE_HEADER_OVERFLOW || fault == HPE_CB_body)
        return jx_fail(error, JX_ERROR_INVALID, "the request's %s is over the limit of %d MiB",
                       fault == HPE_CB_body ? "body" : "head",
                       (fault == HPE_CB_body ? JX_BODY_LIMIT : JX_HEAD_LIMIT) >> 20);
    return fault == HPE_OK || jx_fail(error, JX_ERROR_INVALID, "the request is not HTTP: %s",
                                      http_errno_description(fault));
}

static const char *field(const JxMessage *message, guint index)
{
    return index < message->fields->len ? ((GString *)message->fields->pdata[index])->str : "";
}

static bool is_named(const JxMessage *message, guint index, const char *name)
{
    return g_ascii_strcasecmp(field(message, index), name) == 0;
}

const char *jx_message_header(const JxMessage *message, const char *name)
{
    for (guint i = 0; i < message->fields->len; i += 2) {
        if (is_named(message, i, name))
            return field(message, i + 1);
    }
    return NULL;
}

GString *jx_message_for_engine(const JxMessage *request, const GString *body)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s %s HTTP/%u.%u\r\nVia: " VIA "\r\n", request->method,
                    request->target->str, request->parser->http_major, request->parser->http_minor);
    for (guint i = 0; i < request->fields->len; i += 2) {
        bool frames_body = is_named(request, i, "Content-Length") ||
                           is_named(request, i, "Transfer-Encoding") ||
                           is_named(request, i, "Expect");
        if (!(body && frames_body) && !is_named(request, i, "Connection"))
            g_string_append_printf(text, "%s: %s\r\n", field(request, i), field(request, i + 1));
    }
    if (body)
        g_string_append_printf(text, "Content-Length: %zu\r\n", body->len);
    if (jx_message_header(request, "Upgrade"))
        g_string_append(text, "Connection: Upgrade\r\n");
    /* Even if the engine refuses an upgrade, the client's next request must not follow on this
     * connection, unread. */
    g_string_append(text, "Connection: close\r\n\r\n");
    return body ? g_string_append_len(text, body->str, (gssize)body->len) : text;
}

bool jx_message_is_from_jobexec(const JxMessage *request)
{
    const char *agent = jx_message_header(request, "User-Agent");
    return (agent && g_str_has_prefix(agent, "jobexec/")) ||
           g_strcmp0(jx_message_header(request, "Via"), VIA) == 0;
}
