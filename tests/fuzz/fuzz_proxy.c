/* A client's request to the proxy. How it is split must not matter, the engine must get one whole
 * request of the same kind, and any body must survive the changes that the proxy makes to it. */
#include "docker/client_call.h"
#include "proxy/caller.h"
#include "proxy/create_request.h"
#include "proxy/message.h"

#include <string.h>

/* NULL unless the bytes start with a whole request. Sets *rest to the number of bytes after it. */
static JxMessage *read_request(const char *data, size_t size, size_t step, size_t *rest)
{
    g_autoptr(JxMessage) message = jx_message_new(false);
    for (size_t start = 0; start < size; start += step) {
        const char *bytes = data + start;
        size_t length = size - start < step ? size - start : step;
        /* The first call stops at the end of the head. */
        for (int part = 0; part < 2; part++) {
            if (!jx_message_feed(message, &bytes, &length, NULL))
                return NULL;
        }
        *rest = data + size - bytes;
        if (message->state == JX_MESSAGE_WHOLE)
            return g_steal_pointer(&message);
    }
    return NULL;
}

static void change_body(const GString *text)
{
    json_auto_t *body = json_loadb(text->str, text->len, JSON_ALLOW_NUL, NULL);
    if (!json_is_object(body) || !jx_request_respell_keys(body, NULL))
        return;
    g_autoptr(JxCaller) caller = jx_caller_of_label(body);
    if (caller)
        jx_caller_label(caller, body);
    jx_request_redirect_socket(body, "/no/engine.sock", "/no/proxy.sock");
    jx_request_needs_following(body);
    if (jx_request_is_gitlab_helper(body))
        jx_request_remove_cards(body);
    g_autofree char *changed = jx_json_dump(body, JSON_COMPACT);
    json_auto_t *again = json_loads(changed, JSON_ALLOW_NUL, NULL);
    g_assert(json_is_object(again));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t rest, split_rest;
    g_autoptr(JxMessage) whole = read_request((const char *)data, size, size, &rest);
    g_autoptr(JxMessage) split =
        read_request((const char *)data, size, 1 + (size % 7), &split_rest);
    /* The library checks the first byte of each piece of a header less strictly. */
    if (!whole || !split)
        return 0;
    g_autoptr(GString) sent = jx_message_for_engine(whole, whole->body);
    g_autoptr(GString) split_sent = jx_message_for_engine(split, split->body);
    g_assert(rest == split_rest && g_string_equal(sent, split_sent));

    JxClientCall call = jx_client_call_of(whole->method, whole->target->str);
    g_free(call.container);
    g_autoptr(JxMessage) received = read_request(sent->str, sent->len, sent->len, &rest);
    if (received && call.kind != JX_CLIENT_OTHER)
        g_assert(rest == 0 && g_string_equal(received->target, whole->target) &&
                 g_string_equal(received->body, whole->body) &&
                 jx_message_is_from_jobexec(received));
    change_body(whole->body);
    return 0;
}
