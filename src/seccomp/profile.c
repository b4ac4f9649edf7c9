#include "seccomp/profile.h"

#include "base/text.h"

#include <string.h>

/* jansson's integers are signed, so a larger one is carried as a string that starts with this. */
#define LARGE_MARK "\x01"
#define LARGE_MARK_IN_JSON "\"\\u0001"

#define BLANKS " \t\r\n"

/* The length of the string, the word or the single other character at `at`. */
static size_t token_length(const char *at)
{
    if (*at != '"')
        return MAX(strcspn(at, BLANKS "{}[]:,\""), 1);
    const char *end = at + 1;
    while (*end && *end != '"')
        end += end[0] == '\\' && end[1] ? 2 : 1;
    return (size_t)(end - at) + (*end == '"');
}

static bool is_large_number(const char *token, size_t length)
{
    g_autofree char *digits = g_ascii_isdigit(*token) ? g_strndup(token, length) : NULL;
    return digits &&
           g_ascii_string_to_unsigned(digits, 10, (guint64)G_MAXINT64 + 1, G_MAXUINT64, NULL, NULL);
}

static char *quote_large_numbers(const char *text)
{
    GString *quoted = g_string_new(NULL);
    for (size_t length; *text; text += length) {
        length = token_length(text);
        if (is_large_number(text, length))
            g_string_append_printf(quoted, LARGE_MARK_IN_JSON "%.*s\"", (int)length, text);
        else
            g_string_append_len(quoted, text, (gssize)length);
    }
    return g_string_free(quoted, FALSE);
}

JxProfile *jx_profile_parse(const char *name, const char *text, GError **error)
{
    g_autofree char *quoted = quote_large_numbers(text);
    json_error_t problem;
    json_t *root = json_loads(quoted, JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &problem);
    if (!root) {
        g_autofree char *cause = jx_printable(problem.text);
        jx_fail(error, JX_ERROR_INVALID, "%s:%d:%d: not valid JSON: %s", name, problem.line,
                problem.column, cause);
        return NULL;
    }
    JxProfile *profile = g_new0(JxProfile, 1);
    *profile = (JxProfile){g_strdup(name), g_strdup(text), root};
    return profile;
}

void jx_profile_free(JxProfile *profile)
{
    if (!profile)
        return;
    json_decref(profile->root);
    g_free(profile->text);
    g_free(profile->name);
    g_free(profile);
}

char *jx_profile_dump(const JxProfile *profile)
{
    g_autofree char *quoted = jx_json_dump(profile->root, JSON_COMPACT);
    const size_t mark = strlen(LARGE_MARK_IN_JSON);
    GString *text = g_string_new(NULL);
    size_t length;
    for (const char *at = quoted; *at; at += length) {
        length = token_length(at);
        if (strncmp(at, LARGE_MARK_IN_JSON, mark) == 0 && at[length] != ':' &&
            is_large_number(at + mark, length - mark - 1))
            g_string_append_len(text, at + mark, (gssize)(length - mark - 1));
        else
            g_string_append_len(text, at, (gssize)length);
    }
    return g_string_free(text, FALSE);
}

bool jx_profile_number(const json_t *value, guint64 *number)
{
    const char *text = json_string_value(value);
    if (text && g_str_has_prefix(text, LARGE_MARK))
        return g_ascii_string_to_unsigned(text + 1, 10, 0, G_MAXUINT64, number, NULL);
    *number = (guint64)json_integer_value(value);
    return json_is_integer(value) && json_integer_value(value) >= 0;
}

/* jansson keeps no positions, but it keeps the order: the Nth key or value of the tree is the Nth
 * of the text. This counts the keys and values before `wanted`, and writes its path. */
static bool find(json_t *value, const json_t *wanted, GString *path, size_t *before)
{
    if (value == wanted)
        return true;
    ++*before;
    size_t length = path->len, index;
    const char *key;
    json_t *member;
    json_object_foreach(value, key, member) {
        ++*before;
        g_string_append_printf(g_string_truncate(path, length), "%s%s", length ? "." : "", key);
        if (find(member, wanted, path, before))
            return true;
    }
    json_array_foreach(value, index, member) {
        g_string_append_printf(g_string_truncate(path, length), "[%zu]", index);
        if (find(member, wanted, path, before))
            return true;
    }
    g_string_truncate(path, length);
    return false;
}

static char *place_in_text(const char *text, size_t before)
{
    const char *line_start = text;
    for (unsigned line = 1; *text; text += token_length(text)) {
        if (*text == '\n') {
            line++;
            line_start = text + 1;
        } else if (!strchr(BLANKS "}]:,", *text) && before-- == 0) {
            return g_strdup_printf(":%u:%ld", line,
                                   g_utf8_strlen(line_start, text - line_start) + 1);
        }
    }
    return g_strdup("");
}

bool jx_profile_fail(const JxProfile *profile, const json_t *value, GError **error,
                     const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autoptr(GString) path = g_string_new(NULL);
    size_t before = 0;
    find(profile->root, value, path, &before);
    g_autofree char *place = place_in_text(profile->text, before);
    g_autofree char *detail = g_strconcat(path->str, path->len ? ": " : "", cause, NULL);
    g_autofree char *shown = jx_printable(detail);
    return jx_fail(error, JX_ERROR_INVALID, "%s%s: %s", profile->name, place, shown);
}
