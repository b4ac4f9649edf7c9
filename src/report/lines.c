#include "report/lines.h"

#include "report/strip_ansi.h"
#include "report/style.h"

#include <string.h>

enum {
    MAX_LINE = 4 * 1024 * 1024, /* a longer one is shown in pieces */
    TAIL_BYTES = 8 * 1024,
    TAIL_LINES = 20,
    ROW_BYTES = 1024,
};

typedef struct {
    char *prefix;
    GString *unfinished;
} Stream;

struct JxLines {
    JxDisplay *display;
    Stream streams[2];
    GString *tail; /* of both streams' whole lines */
};

JxLines *jx_lines_new(JxDisplay *display, const char *id, guint number)
{
    /* Not red or green, which say how a job ended. */
    static const char *const palette[] = {"36", "35", "34", "33", "96", "95", "94", "93"};
    JxLines *lines = g_new(JxLines, 1);
    *lines = (JxLines){.display = display, .tail = g_string_new(NULL)};
    g_autofree char *label = g_strdup_printf("[%s] ", id);
    for (JxStream stream = JX_STDOUT; stream <= JX_STDERR; stream++) {
        GString *prefix = g_string_new(NULL);
        jx_append_styled(prefix, jx_display_has_colour(display, stream),
                         palette[number % G_N_ELEMENTS(palette)], label);
        lines->streams[stream - JX_STDOUT] =
            (Stream){.prefix = g_string_free(prefix, FALSE), .unfinished = g_string_new(NULL)};
    }
    return lines;
}

void jx_lines_free(JxLines *lines)
{
    if (!lines)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(lines->streams); i++) {
        g_free(lines->streams[i].prefix);
        g_string_free(lines->streams[i].unfinished, TRUE);
    }
    g_string_free(lines->tail, TRUE);
    g_free(lines);
}

static void keep_tail(GString *tail, const char *bytes, size_t length)
{
    size_t kept = MIN(length, TAIL_BYTES);
    g_string_append_len(tail, bytes + length - kept, (gssize)kept);
    if (tail->len > 2 * TAIL_BYTES)
        g_string_erase(tail, 0, (gssize)(tail->len - TAIL_BYTES));
}

/* `bytes` ends with a newline. */
static void show(const JxLines *lines, JxStream stream, const char *bytes, size_t length)
{
    bool live = jx_display_is_live(lines->display, stream);
    g_autoptr(GString) text = g_string_sized_new(length * 2);
    for (const char *line = bytes, *newline; line < bytes + length; line = newline + 1) {
        newline = rawmemchr(line, '\n');
        g_string_append(text, lines->streams[stream - JX_STDOUT].prefix);
        /* A job must not move the cursor among the lines of the others. */
        if (live)
            jx_strip_ansi_line(text, line, newline - line,
                               jx_display_has_colour(lines->display, stream));
        else
            g_string_append_len(text, line, newline - line);
        g_string_append_c(text, '\n');
    }
    jx_display_write(lines->display, stream, text->str, text->len);
}

void jx_lines_write(JxLines *lines, JxStream stream, const char *bytes, size_t length, bool shown)
{
    GString *unfinished = lines->streams[stream - JX_STDOUT].unfinished;
    const char *newline = memrchr(bytes, '\n', length);
    g_string_append_len(unfinished, bytes, (gssize)length);
    size_t whole = newline ? unfinished->len - (size_t)(bytes + length - newline - 1) : 0;
    if (unfinished->len - whole >= MAX_LINE)
        whole = g_string_append_c(unfinished, '\n')->len;
    if (whole == 0)
        return;
    keep_tail(lines->tail, unfinished->str, whole);
    if (shown)
        show(lines, stream, unfinished->str, whole);
    g_string_erase(unfinished, 0, (gssize)whole);
}

void jx_lines_flush(JxLines *lines)
{
    for (JxStream stream = JX_STDOUT; stream <= JX_STDERR; stream++) {
        if (lines->streams[stream - JX_STDOUT].unfinished->len)
            jx_lines_write(lines, stream, "\n", 1, true);
    }
}

char *jx_lines_tail(const JxLines *lines)
{
    const GString *tail = lines->tail;
    if (tail->len == 0)
        return NULL;
    size_t start = tail->len - 1;
    for (guint count = 0; start > 0 && tail->len - start < TAIL_BYTES; start--) {
        if (tail->str[start - 1] == '\n' && ++count == TAIL_LINES)
            break;
    }
    return jx_strip_ansi(tail->str + start, tail->len - start);
}

char *jx_lines_unfinished(const JxLines *lines)
{
    for (size_t i = 0; i < G_N_ELEMENTS(lines->streams); i++) {
        const GString *unfinished = lines->streams[i].unfinished;
        size_t length = MIN(unfinished->len, ROW_BYTES);
        if (length == 0)
            continue;
        GString *text = g_string_new(NULL);
        jx_strip_ansi_line(text, unfinished->str + unfinished->len - length, length, false);
        return g_strdelimit(g_string_free(text, FALSE), "\t", ' ');
    }
    return NULL;
}
