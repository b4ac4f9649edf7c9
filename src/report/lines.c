#include "report/lines.h"

#include "report/strip_ansi.h"
#include "report/style.h"

#include <string.h>

enum {
    MAX_LINE = 4 * 1024 * 1024, /* a longer one is shown in pieces */
    TAIL_BYTES = 8 * 1024,
    TAIL_LINES = 20,
    ROW_BYTES = 1024,
    MAX_HELD_LINES = 32,
    LONGEST_CURSOR_UP = sizeof "\033[999A" - 1,
};

typedef struct {
    char *prefix;
    GString *unfinished; /* what has not been shown yet */
    /* Only for a live terminal: see follow_cursor(). */
    guint held_lines;
    GString *redrawn; /* the line that the cursor has left last */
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
        lines->streams[stream - JX_STDOUT] = (Stream){.prefix = g_string_free(prefix, FALSE),
                                                      .unfinished = g_string_new(NULL),
                                                      .redrawn = g_string_new(NULL)};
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
        g_string_free(lines->streams[i].redrawn, TRUE);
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

/* Takes whole lines from the start of what is unfinished. */
static void release(JxLines *lines, JxStream stream, size_t length, bool shown)
{
    Stream *own = &lines->streams[stream - JX_STDOUT];
    keep_tail(lines->tail, own->unfinished->str, length);
    if (shown)
        show(lines, stream, own->unfinished->str, length);
    g_string_erase(own->unfinished, 0, (gssize)length);
    g_string_truncate(own->redrawn, 0);
}

/* Appends the last state of a line, as plain text. */
static void append_for_row(GString *text, const char *line, size_t length)
{
    size_t shown = MIN(length, ROW_BYTES);
    jx_strip_ansi_line(text, line + length - shown, shown, false);
}

/* The length of a "cursor up" sequence at `text`, or 0. */
static size_t read_cursor_up(const char *text, guint *rows)
{
    size_t digits = text[1] == '[' ? strspn(text + 2, G_CSET_DIGITS) : LONGEST_CURSOR_UP;
    if (digits + 3 > LONGEST_CURSOR_UP || text[2 + digits] != 'A')
        return 0;
    *rows = MAX((guint)g_ascii_strtoull(text + 2, NULL, 10), 1);
    return digits + 3;
}

/* Nested progress bars write a newline, the inner bar, and "cursor up", at each update. Such a line
 * is for the job's row. Once a job has gone back to lines that were shown, as many of its latest
 * lines are held, until the next ones follow. `from` is where the bytes that are new begin. */
static void follow_cursor(Stream *stream, size_t from)
{
    GString *text = stream->unfinished;
    size_t kept = from - MIN(from, LONGEST_CURSOR_UP - 1);
    for (size_t at = kept; at < text->len;) {
        guint rows = 0;
        size_t length = text->str[at] == '\033' ? read_cursor_up(text->str + at, &rows) : 0;
        for (guint row = 0; row < MIN(rows, MAX_HELD_LINES); row++) {
            const char *newline = memrchr(text->str, '\n', kept);
            size_t start = newline ? (size_t)(newline + 1 - text->str) : 0;
            /* A lone "\r" is all that an earlier "cursor up" has left on an empty line. */
            if (!row && kept - start > 1)
                append_for_row(g_string_truncate(stream->redrawn, 0), text->str + start,
                               kept - start);
            kept = newline ? start - 1 : 0;
            stream->held_lines += !newline && stream->held_lines < MAX_HELD_LINES;
        }
        /* The next text replaces the line that the cursor has come to. */
        text->str[kept++] = length ? '\r' : text->str[at];
        at += MAX(length, 1);
    }
    g_string_truncate(text, kept);
}

/* The length of the whole lines that are not held. */
static size_t length_to_show(const Stream *stream)
{
    const GString *text = stream->unfinished;
    const char *newline = text->str + text->len;
    for (guint count = 0; newline && count <= stream->held_lines; count++)
        newline = memrchr(text->str, '\n', newline - text->str);
    return newline ? (size_t)(newline + 1 - text->str) : 0;
}

void jx_lines_write(JxLines *lines, JxStream stream, const char *bytes, size_t length, bool shown)
{
    Stream *own = &lines->streams[stream - JX_STDOUT];
    GString *unfinished = own->unfinished;
    g_string_append_len(unfinished, bytes, (gssize)length);
    if (jx_display_is_live(lines->display, stream))
        follow_cursor(own, unfinished->len - length);
    size_t whole = memchr(bytes, '\n', length) ? length_to_show(own) : 0;
    if (unfinished->len - whole >= MAX_LINE)
        whole = g_string_append_c(unfinished, '\n')->len;
    if (whole)
        release(lines, stream, whole, shown);
}

void jx_lines_flush(JxLines *lines)
{
    for (JxStream stream = JX_STDOUT; stream <= JX_STDERR; stream++) {
        GString *unfinished = lines->streams[stream - JX_STDOUT].unfinished;
        if (unfinished->len && unfinished->str[unfinished->len - 1] != '\n')
            g_string_append_c(unfinished, '\n');
        if (unfinished->len)
            release(lines, stream, unfinished->len, true);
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
    for (const Stream *stream = lines->streams; stream < lines->streams + 2; stream++) {
        const GString *unfinished = stream->unfinished;
        if (unfinished->len == 0)
            continue;
        GString *text = g_string_new(stream->redrawn->str);
        if (!text->str[strspn(text->str, " ")]) {
            size_t end = unfinished->len - (unfinished->str[unfinished->len - 1] == '\n');
            size_t start = end - MIN(end, ROW_BYTES);
            const char *newline = memrchr(unfinished->str + start, '\n', end - start);
            start = newline ? (size_t)(newline + 1 - unfinished->str) : start;
            append_for_row(g_string_truncate(text, 0), unfinished->str + start, end - start);
        }
        return g_strdelimit(g_string_free(text, FALSE), "\t", ' ');
    }
    return NULL;
}
