#include "report/style.h"

void jx_append_styled(GString *line, bool colour, const char *style, const char *text)
{
    if (colour)
        g_string_append_printf(line, "\033[%sm%s\033[0m", style, text);
    else
        g_string_append(line, text);
}

static guint width_of(const char *character)
{
    gunichar code = g_utf8_get_char(character);
    if (code < 0x80)
        return 1;
    return g_unichar_iszerowidth(code) ? 0 : 1 + g_unichar_iswide(code);
}

guint jx_text_width(const char *text)
{
    guint width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += width_of(text);
    return width;
}

void jx_append_cell(GString *line, const char *text, guint width)
{
    guint dots = jx_text_width(text) > width ? MIN(width, 3) : 0, used = 0;
    const char *end = text;
    for (; *end && used + width_of(end) + dots <= width; end = g_utf8_next_char(end))
        used += width_of(end);
    g_string_append_len(line, text, end - text);
    g_string_append_printf(line, "%.*s%*s", (int)dots, "...", (int)(width - used - dots), "");
}
