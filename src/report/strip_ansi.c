#include "report/strip_ansi.h"

#include "base/text.h"

#include <string.h>

#define ESCAPE '\033'

/* `start` is at an escape character. */
static const char *end_of_sequence(const char *start)
{
    const char *c = start + 1;
    if (*c == '[') {
        for (c++; *c >= ' ' && *c <= '?';)
            c++;
    } else if (*c == ']') {
        c += strcspn(c, "\a\033");
    } else {
        while (*c >= ' ' && *c <= '/')
            c++;
    }
    return *c >= '0' && *c <= '~' ? c + 1 : c;
}

void jx_strip_ansi_line(GString *text, const char *line, size_t length, bool with_colour)
{
    while (length && line[length - 1] == '\r')
        length--;
    const char *carriage_return = memrchr(line, '\r', length);
    const char *start = carriage_return ? carriage_return + 1 : line;
    g_autofree char *valid = g_utf8_make_valid(start, line + length - start);

    bool coloured = false;
    for (const char *c = valid, *next; *c; c = next) {
        next = *c == ESCAPE ? end_of_sequence(c) : g_utf8_next_char(c);
        bool is_colour = with_colour && *c == ESCAPE && c[1] == '[' && next[-1] == 'm';
        if (is_colour || *c == '\t' || !g_unichar_iscntrl(g_utf8_get_char(c)))
            g_string_append_len(text, c, next - c);
        coloured |= is_colour;
    }
    if (coloured)
        g_string_append(text, "\033[0m");
}

char *jx_strip_ansi(const char *bytes, size_t length)
{
    GString *text = g_string_new(NULL);
    for (size_t start = 0, end; start < length; start = end + 1) {
        const char *newline = memchr(bytes + start, '\n', length - start);
        end = newline ? (size_t)(newline - bytes) : length;
        jx_strip_ansi_line(text, bytes + start, end - start, false);
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, FALSE);
}

char *jx_clean_lines(JxMasker *masker, const char *text)
{
    g_autofree char *masked = jx_masker_apply(masker, text);
    return jx_strip_ansi(masked, strlen(masked));
}

char *jx_clean_line(JxMasker *masker, const char *text)
{
    g_autofree char *masked = jx_masker_apply(masker, text);
    return jx_printable(masked);
}
