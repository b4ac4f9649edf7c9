#include "base/assignments.h"

#include <string.h>

typedef struct {
    const char *next;
    const char *line; /* without its LF; a CR is part of the line */
    size_t length;
    unsigned number;
} Lines;

static bool next_line(Lines *lines)
{
    if (!*lines->next)
        return false;
    lines->line = lines->next;
    lines->length = strcspn(lines->line, "\n");
    lines->next = lines->line + lines->length + (lines->line[lines->length] == '\n');
    lines->number++;
    return true;
}

static void trim(const char **text, size_t *length)
{
    for (; *length && g_ascii_isspace(**text); --*length)
        ++*text;
    while (*length && g_ascii_isspace((*text)[*length - 1]))
        --*length;
}

static void assign(json_t *values, const char *name, size_t name_length, const char *value,
                   size_t value_length)
{
    g_autofree char *key = g_strndup(name, name_length);
    json_object_del(values, key);
    json_object_set_new(values, key, json_stringn(value, value_length));
}

static bool read_block(Lines *lines, const char *arrows, json_t *values, GError **error)
{
    const Lines opening = *lines;
    const char *delimiter = arrows + 2;
    size_t delimiter_length = opening.line + opening.length - delimiter;
    if (arrows == opening.line || !delimiter_length)
        return jx_fail(error, JX_ERROR_INVALID,
                       "line %u: name<<DELIMITER needs both a name and a delimiter",
                       opening.number);

    const char *value_end = opening.next;
    while (next_line(lines)) {
        if (lines->length == delimiter_length && !memcmp(lines->line, delimiter, lines->length)) {
            assign(values, opening.line, arrows - opening.line, opening.next,
                   value_end - opening.next);
            return true;
        }
        value_end = lines->line + lines->length;
    }
    return jx_fail(error, JX_ERROR_INVALID,
                   "line %u: the delimiter is never closed; repeat it on a line of its own",
                   opening.number);
}

static bool parse(const char *text, bool is_loose, json_t *values, GError **error)
{
    for (Lines lines = {.next = text}; next_line(&lines);) {
        if (is_loose)
            trim(&lines.line, &lines.length);
        if (is_loose && *lines.line == '#')
            continue;
        const char *equals = memchr(lines.line, '=', lines.length);
        size_t name_length = equals ? (size_t)(equals - lines.line) : lines.length;
        const char *arrows = memmem(lines.line, name_length, "<<", 2);
        if (arrows) {
            if (!read_block(&lines, arrows, values, error))
                return false;
        } else if (equals) {
            const char *value = equals + 1;
            size_t value_length = lines.length - name_length - 1;
            if (is_loose) {
                trim(&lines.line, &name_length);
                trim(&value, &value_length);
            }
            assign(values, lines.line, name_length, value, value_length);
        } else if (lines.length) {
            return jx_fail(error, JX_ERROR_INVALID,
                           "line %u: expected name=value; a value of several lines needs "
                           "name<<DELIMITER",
                           lines.number);
        }
    }
    return true;
}

bool jx_assignments_parse(const char *text, json_t *values, GError **error)
{
    return parse(text, false, values, error);
}

bool jx_assignments_parse_loosely(const char *text, json_t *values, GError **error)
{
    return parse(text, true, values, error);
}
