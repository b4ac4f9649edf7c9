#include "http/json_lines.h"

#include <string.h>

enum {
    LINE_LIMIT = 16 << 20
};

void jx_json_lines_clear(JxJsonLines *lines)
{
    if (lines->buffer)
        g_string_free(lines->buffer, TRUE);
    *lines = (JxJsonLines){0};
}

void jx_json_lines_feed(JxJsonLines *lines, const char *bytes, size_t length)
{
    if (!lines->buffer)
        lines->buffer = g_string_new(NULL);
    g_string_erase(lines->buffer, 0, (gssize)lines->start);
    lines->scanned -= lines->start;
    lines->start = 0;
    g_string_append_len(lines->buffer, bytes, (gssize)length);
}

json_t *jx_json_lines_next(JxJsonLines *lines, GError **error)
{
    const GString *buffer = lines->buffer;
    if (!buffer)
        return NULL;
    while (lines->start < buffer->len && g_ascii_isspace(buffer->str[lines->start]))
        lines->start++;
    lines->scanned = MAX(lines->scanned, lines->start);

    const char *line = buffer->str + lines->start;
    const char *end = memchr(buffer->str + lines->scanned, '\n', buffer->len - lines->scanned);
    if (!end) {
        lines->scanned = buffer->len;
        if (buffer->len - lines->start > LINE_LIMIT)
            jx_fail(error, JX_ERROR_FAILED, "the server sent a message of more than %d MiB",
                    LINE_LIMIT >> 20);
        return NULL;
    }
    lines->start = lines->scanned = end + 1 - buffer->str;
    json_t *value = json_loadb(line, end - line, JSON_ALLOW_NUL, NULL);
    if (!value)
        jx_fail(error, JX_ERROR_UNREACHABLE, "the server's stream was cut, or is not JSON");
    return value;
}
