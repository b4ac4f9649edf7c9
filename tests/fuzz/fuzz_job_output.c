/* A job's output on its way to a live terminal, where it may set colours and nothing else. */
#include "report/lines.h"

#include <string.h>

static void check_text(const char *text, size_t length)
{
    g_assert(g_utf8_validate_len(text, length, NULL));
    for (const char *c = text; c < text + length; c = g_utf8_next_char(c)) {
        if (*c == '\033')
            g_assert(c[1] == '[' &&
                     c[2 + strspn(c + 2, "0123456789:;<=>? !\"#$%&'()*+,-./")] == 'm');
        else
            g_assert(*c == '\n' || *c == '\t' || !g_unichar_iscntrl(g_utf8_get_char(c)));
    }
}

/* These three take the place of display.c, which needs a terminal and the main loop. */

bool jx_display_is_live(const JxDisplay *display, JxStream stream)
{
    return true;
}

bool jx_display_has_colour(const JxDisplay *display, JxStream stream)
{
    return true;
}

void jx_display_write(JxDisplay *display, JxStream stream, const char *lines, size_t length)
{
    g_assert(length && lines[length - 1] == '\n');
    check_text(lines, length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    JxLines *lines = jx_lines_new(NULL, "job", 0);
    size_t step = 1 + (size % 61);
    for (size_t start = 0; start < size; start += step) {
        jx_lines_write(lines, JX_STDOUT, (const char *)data + start, MIN(step, size - start), true);
        g_autofree char *row = jx_lines_unfinished(lines);
        g_assert(!row || !strpbrk(row, "\033\n\t"));
        if (row)
            check_text(row, strlen(row));
    }
    jx_lines_flush(lines);
    g_autofree char *tail = jx_lines_tail(lines);
    g_assert(!tail || !strchr(tail, '\033'));
    if (tail)
        check_text(tail, strlen(tail));
    jx_lines_free(lines);
    return 0;
}
