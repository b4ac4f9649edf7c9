/* toJSON() and fromJSON(), where GitHub's differ from jansson's. */
#include "base/json.h"
#include "expr/spelling.h"
#include "expr/value.h"

#include <string.h>

static void append_string(GString *text, const json_t *string)
{
    g_autofree char *quoted = jx_json_dump(string, 0);
    g_string_append(text, quoted);
}

/* JSON has no 0x10, .5 or True, so those give up their spelling. */
static void append_spelled(GString *text, const json_t *value)
{
    json_auto_t *valid =
        json_loads(json_string_value(value), JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    json_auto_t *plain = jx_spelling_drop(value);
    g_autofree char *printed = jx_expr_to_string(valid ? value : plain);
    g_string_append(text, printed);
}

static void append_break(GString *text, int depth, bool compact)
{
    if (!compact)
        g_string_append_printf(text, "\n%*s", 2 * depth, "");
}

/* Written by hand, since numbers print as they do everywhere else in the language. */
static void append_value(GString *text, JxValue value, int depth, bool compact, size_t limit)
{
    json_t *json = value.json;
    if (jx_spelling_meaning(json)) {
        append_spelled(text, json);
        return;
    }
    if (json_is_string(json) || json_is_null(json)) {
        append_string(text, json);
        return;
    }
    if (jx_value_is_primitive(value)) {
        g_autofree char *plain = jx_value_string(value);
        g_string_append(text, plain);
        return;
    }
    bool object = json_is_object(json);
    size_t count = object ? json_object_size(json) : json_array_size(json);
    void *entry = json_object_iter(json);
    g_string_append_c(text, object ? '{' : '[');
    for (size_t i = 0; i < count && text->len <= limit; i++) {
        if (i > 0)
            g_string_append_c(text, ',');
        append_break(text, depth + 1, compact);
        const json_t *item = json_array_get(json, i);
        if (object) {
            json_auto_t *key = json_string(json_object_iter_key(entry));
            append_string(text, key);
            g_string_append(text, compact ? ":" : ": ");
            item = json_object_iter_value(entry);
            entry = json_object_iter_next(json, entry);
        }
        append_value(text, jx_value_of(item), depth + 1, compact, limit);
    }
    if (count)
        append_break(text, depth, compact);
    g_string_append_c(text, object ? '}' : ']');
}

char *jx_value_to_json_text(JxValue value, size_t limit)
{
    GString *text = g_string_new(NULL);
    append_value(text, value, 0, false, limit);
    return g_string_free(text, text->len > limit);
}

char *jx_value_to_compact_json_text(JxValue value)
{
    GString *text = g_string_new(NULL);
    append_value(text, value, 0, true, G_MAXSIZE);
    return g_string_free(text, FALSE);
}

/* Copies the string that starts at `at` with double quotes around it, and gives its end. */
static const char *requote(GString *strict, const char *at)
{
    char quote = *at++;
    g_string_append_c(strict, '"');
    for (; *at && *at != quote; at++) {
        if ((unsigned char)*at < ' ') {
            g_string_append_printf(strict, "\\u%04x", *at);
            continue;
        }
        if (*at == '"' || (*at == '\\' && at[1] && *++at != '\''))
            g_string_append_c(strict, '\\');
        g_string_append_c(strict, *at);
    }
    if (!*at)
        return at;
    g_string_append_c(strict, '"');
    return at + 1;
}

/* The end of the blanks and comments that start at `at`. */
static const char *skip_blanks(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n");
        if (at[0] != '/' || (at[1] != '/' && at[1] != '*'))
            return at;
        const char *closing = at[1] == '/' ? "\n" : "*/", *end = strstr(at + 2, closing);
        at = end ? end + strlen(closing) : at + strlen(at);
    }
}

static char next_mark(const char *at)
{
    return *skip_blanks(at);
}

/* GitHub's reader takes single quotes, bare keys, a last comma, comments, and line breaks in
 * strings. Workflows rely on it: a matrix is often a list that Python printed. */
static char *to_strict_json(const char *at)
{
    GString *strict = g_string_new(NULL);
    while (*at) {
        int word = (int)strspn(at, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_$");
        const char *mark = skip_blanks(at);
        if (mark > at) {
            /* Line breaks stay, for the line's number in an error. */
            for (; at < mark; at++)
                g_string_append_c(strict, *at == '\n' ? '\n' : ' ');
        } else if (*at == '"' || *at == '\'') {
            at = requote(strict, at);
        } else if (word) {
            const char *quote = next_mark(at + word) == ':' ? "\"" : "";
            g_string_append_printf(strict, "%s%.*s%s", quote, word, at, quote);
            at += word;
        } else {
            if (*at != ',' || (next_mark(at + 1) != ']' && next_mark(at + 1) != '}'))
                g_string_append_c(strict, *at);
            at++;
        }
    }
    return g_string_free(strict, FALSE);
}

static json_t *load(const char *strict, size_t flags, json_error_t *problem)
{
    flags |= JSON_DECODE_ANY;
    json_t *value = json_loads(strict, flags, problem);
    if (!value && json_error_code(problem) == json_error_numeric_overflow)
        value = json_loads(strict, flags | JSON_DECODE_INT_AS_REAL, problem);
    return value;
}

json_t *jx_expr_load_json(const char *text, json_error_t *problem)
{
    g_autofree char *strict = to_strict_json(text);
    return load(strict, 0, problem);
}

/* jansson forgets how a number was spelled, so each is replaced in the text, which is valid. */
static json_t *load_with_spellings(const char *at)
{
    g_autoptr(GString) text = g_string_new(NULL);
    json_error_t problem;
    while (*at) {
        if (*at == '"') {
            at = requote(text, at);
        } else if (*at == '-' || g_ascii_isdigit(*at)) {
            g_autofree char *spelling = g_strndup(at, strspn(at, G_CSET_DIGITS "+-.eE"));
            json_auto_t *number = jx_spelling_keep(load(spelling, 0, &problem), spelling);
            g_autofree char *dumped = jx_json_dump(number, 0);
            g_string_append(text, dumped);
            at += strlen(spelling);
        } else {
            g_string_append_c(text, *at++);
        }
    }
    return json_loads(text->str, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
}

json_t *jx_value_from_json_text(const char *text, bool as_written, GError **error)
{
    g_autofree char *strict = to_strict_json(text);
    json_error_t problem;
    /* GitHub's fromJSON() stops at the end of the first list or map. */
    bool stops = !as_written && (next_mark(strict) == '[' || next_mark(strict) == '{');
    json_auto_t *value = load(strict, stops ? JSON_DISABLE_EOF_CHECK : 0, &problem);
    if (value)
        return as_written ? load_with_spellings(strict) : json_incref(value);
    /* jansson quotes the text near the fault, which may be a piece of a secret. */
    char *near = strstr(problem.text, " near ");
    if (near)
        *near = '\0';
    if (!next_mark(text))
        jx_fail(error, JX_ERROR_INVALID, "fromJSON() was given an empty string, which is not JSON");
    else
        jx_fail(error, JX_ERROR_INVALID,
                "fromJSON() was given text that is not JSON: %s on line %d", problem.text,
                problem.line);
    return NULL;
}
