#include "session/small_files.h"

#include <string.h>

typedef struct {
    JxSession *session;
    uint32_t channel, limit;
    GPtrArray *contents;
    guint next; /* the file that is arriving */
    JxFilesTaken taken;
    void *data;
} Taking;

void jx_session_put_file(JxSession *session, const char *path, const char *text)
{
    g_autoptr(GByteArray) message = g_byte_array_new();
    jx_message_add_string(message, path);
    g_byte_array_append(message, (const guint8 *)text, strlen(text));
    jx_session_send(session, JX_MESSAGE_PUT_FILE, 0, message->data, message->len, NULL, 0);
}

static void finish(const Taking *taking, const GPtrArray *contents)
{
    taking->taken(contents, taking->data);
    jx_session_close_channel(taking->session, taking->channel);
}

static bool receive(void *data, JxMessageType type, const char *bytes, size_t length)
{
    Taking *taking = data;
    GString *content = taking->contents->pdata[taking->next];
    if (type != JX_MESSAGE_FILE || content->len + length > (size_t)taking->limit + 1)
        return false;
    g_string_append_len(content, bytes, (gssize)length);
    if (!length && ++taking->next == taking->contents->len)
        finish(taking, taking->contents);
    return true;
}

static void lose(void *taking, const char *reason)
{
    finish(taking, NULL);
}

static void free_text(void *text)
{
    g_string_free(text, TRUE);
}

static void free_taking(void *data)
{
    g_autofree Taking *taking = data;
    g_ptr_array_unref(taking->contents);
}

void jx_session_take_files(JxSession *session, const char *const *paths, uint32_t limit,
                           JxFilesTaken taken, void *data)
{
    static const JxChannelOps ops = {receive, lose, free_taking};
    Taking *taking = g_new(Taking, 1);
    *taking = (Taking){session, jx_session_open_channel(session, &ops, taking),
                       limit,   g_ptr_array_new_with_free_func(free_text),
                       0,       taken,
                       data};
    g_autoptr(GByteArray) message = g_byte_array_new();
    g_byte_array_append(message, (const guint8 *)&limit, sizeof limit);
    for (; *paths; paths++) {
        jx_message_add_string(message, *paths);
        g_ptr_array_add(taking->contents, g_string_new(NULL));
    }
    jx_session_send(session, JX_MESSAGE_TAKE_FILES, taking->channel, message->data, message->len,
                    NULL, 0);
}
