/* Places in the source, down to a character inside a scalar, and errors that name them. */
#include "yaml/tree.h"

#include <string.h>

static bool is_line_break(gunichar character)
{
    return character == '\n' || character == '\r' || character == 0x85 || character == 0x2028 ||
           character == 0x2029;
}

const char *jx_yaml_advance(const char *source, JxPosition *at)
{
    if (*source == '\r' && source[1] == '\n')
        source++;
    if (is_line_break(*source & 0x80 ? g_utf8_get_char(source) : (gunichar)*source)) {
        at->line++;
        at->column = 1;
    } else {
        at->column++;
    }
    return g_utf8_next_char(source);
}

static bool is_blank(gunichar character)
{
    return character == ' ' || character == '\t' || is_line_break(character);
}

typedef struct {
    const char *source;
    JxPosition at;
} Cursor;

static void step(Cursor *cursor, int characters)
{
    for (; characters > 0 && *cursor->source; characters--)
        cursor->source = jx_yaml_advance(cursor->source, &cursor->at);
}

static void skip_while(Cursor *cursor, bool (*test)(gunichar), bool wanted)
{
    while (*cursor->source && test(g_utf8_get_char(cursor->source)) == wanted)
        step(cursor, 1);
}

/* Passes an anchor, a tag, and the opening quote or the block's header line. */
static void skip_to_content(Cursor *cursor, char style)
{
    while (*cursor->source == '&' || *cursor->source == '!') {
        skip_while(cursor, is_blank, false);
        skip_while(cursor, is_blank, true);
    }
    if (style == '|')
        skip_while(cursor, is_line_break, false);
    else if (style)
        step(cursor, 1);
}

/* How many characters of the source spell the next one of the value, and whether that is blank. */
static int spelling_length(const char *source, char style, bool *blank)
{
    *blank = is_blank(g_utf8_get_char(source));
    if (style == '\'' && *source == '\'')
        return 2;
    if (style != '"' || *source != '\\' || !source[1])
        return 1;
    int digits = source[1] == 'x' ? 2 : source[1] == 'u' ? 4 : source[1] == 'U' ? 8 : 0;
    gunichar code = 0;
    for (int i = 0; i < digits && g_ascii_isxdigit(source[2 + i]); i++)
        code = code * 16 + g_ascii_xdigit_value(source[2 + i]);
    *blank = is_blank(digits ? code : g_utf8_get_char(source + 1)) || strchr("ntrNLP", source[1]);
    return 2 + digits;
}

/* Folding and indentation change only the blanks, so the Nth other character of the value is the
 * Nth in the source. */
JxPosition jx_yaml_position_in(const JxYaml *scalar, size_t offset)
{
    const JxYamlNode *node = (const JxYamlNode *)scalar;
    if (!scalar->text || !*scalar->text)
        return scalar->at;
    size_t before = 0;
    const char *next = scalar->text;
    for (; *next && next < scalar->text + offset; next = g_utf8_next_char(next))
        before += !is_blank(g_utf8_get_char(next));
    if (before && !next[strspn(next, " \t\r\n")])
        before--; /* at the end: stay on the last character */

    Cursor cursor = {node->line, {scalar->at.file, scalar->at.line, 1}};
    step(&cursor, scalar->at.column - 1);
    skip_to_content(&cursor, node->style);
    while (*cursor.source) {
        bool blank;
        int length = spelling_length(cursor.source, node->style, &blank);
        if (!blank && before-- == 0)
            break;
        step(&cursor, length);
    }
    return cursor.at;
}

bool jx_prefix_position(GError **error, JxPosition at)
{
    if (at.line)
        g_prefix_error(error, "%s:%d:%d: ", at.file, at.line, at.column);
    else if (at.file)
        g_prefix_error(error, "%s: ", at.file);
    return false;
}

bool jx_fail_at(GError **error, JxPosition at, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(JX_ERROR, JX_ERROR_INVALID, format, arguments));
    va_end(arguments);
    return jx_prefix_position(error, at);
}
