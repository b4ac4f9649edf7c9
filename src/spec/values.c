/* The plain kinds of value, and setters that serve many options. */
#include "spec/values.h"

#include "base/text.h"
#include "base/units.h"

#include <string.h>

bool jx_invalid(GError **error, const char *value, const char *expected)
{
    g_autofree char *shown = jx_printable(value);
    return jx_fail(error, JX_ERROR_INVALID, "'%s' is not %s", shown, expected);
}

bool jx_read_integer(const char *text, gint64 lowest, gint64 highest, gint64 *number,
                     GError **error)
{
    if (g_ascii_string_to_signed(text, 10, lowest, highest, number, NULL))
        return true;
    g_autofree char *expected =
        highest == G_MAXINT64
            ? g_strdup("a whole number")
            : g_strdup_printf("a whole number from %ld to %ld", (long)lowest, (long)highest);
    return jx_invalid(error, text, expected);
}

bool jx_is_one_of(const char *word, const char *choices)
{
    for (;;) {
        size_t length = strcspn(choices, "|");
        if (strncmp(word, choices, length) == 0 && !word[length])
            return true;
        if (!choices[length])
            return false;
        choices += length + 1;
    }
}

char *jx_cut(char *text, char separator)
{
    char *at = strchr(text, separator);
    if (at)
        *at++ = '\0';
    return at;
}

/* Gives what follows the field, or NULL when its quotes are wrong. */
static const char *read_field(const char *at, GString *field)
{
    if (*at != '"') {
        size_t length = strcspn(at, ",\"");
        g_string_append_len(field, at, (gssize)length);
        return at[length] == '"' ? NULL : at + length;
    }
    for (at++; *at; at++) {
        if (*at == '"' && *++at != '"')
            return *at == ',' || !*at ? at : NULL;
        g_string_append_c(field, *at);
    }
    return NULL;
}

char **jx_split_fields(const char *text, GError **error)
{
    g_autoptr(GStrvBuilder) fields = g_strv_builder_new();
    for (const char *at = text;; at++) {
        g_autoptr(GString) field = g_string_new(NULL);
        at = read_field(at, field);
        if (!at) {
            jx_invalid(error, text, "a list of fields: quotes must enclose a whole field");
            return NULL;
        }
        g_strv_builder_add(fields, field->str);
        if (!*at)
            return g_strv_builder_end(fields);
    }
}

JX_SETTER(jx_set_text)
{
    jx_json_set(spec->request, option->path, json_string(value));
    return true;
}

JX_SETTER(jx_set_choice)
{
    if (*value && !jx_is_one_of(value, option->flag.value))
        return jx_invalid(error, value, option->flag.value);
    return jx_set_text(spec, option, value, error);
}

JX_SETTER(jx_set_switch)
{
    jx_json_set(spec->request, option->path, json_boolean(g_str_equal(value, "true")));
    return true;
}

JX_SETTER(jx_set_integer)
{
    gint64 number;
    if (!jx_read_integer(value, G_MININT64, G_MAXINT64, &number, error))
        return false;
    jx_json_set(spec->request, option->path, json_integer(number));
    return true;
}

JX_SETTER(jx_set_size)
{
    gint64 bytes;
    if (!jx_parse_size(value, &bytes, error))
        return false;
    jx_json_set(spec->request, option->path, json_integer(bytes));
    return true;
}

JX_SETTER(jx_set_nanoseconds)
{
    gint64 nanoseconds;
    if (!jx_parse_duration(value, &nanoseconds, error))
        return false;
    jx_json_set(spec->request, option->path, json_integer(nanoseconds));
    return true;
}

JX_SETTER(jx_add_text)
{
    jx_json_append(spec->request, option->path, json_string(value));
    return true;
}

JX_SETTER(jx_add_pair)
{
    g_autofree char *name = g_strdup(value);
    const char *text = jx_cut(name, '=');
    if (!*name || strpbrk(name, " \t"))
        return jx_invalid(error, name, "a name: it is empty, or has a blank in it");
    json_object_set_new(jx_json_ensure_object(spec->request, option->path), name,
                        json_string(text ? text : ""));
    return true;
}

JX_SETTER(jx_keep_text)
{
    char **text = G_STRUCT_MEMBER_P(spec, option->field);
    g_free(*text);
    *text = *value ? g_strdup(value) : NULL;
    return true;
}

JX_SETTER(jx_keep_switch)
{
    G_STRUCT_MEMBER(bool, spec, option->field) = g_str_equal(value, "true");
    return true;
}

JX_SETTER(jx_keep_milliseconds)
{
    return jx_parse_time_limit(value, G_STRUCT_MEMBER_P(spec, option->field), error);
}

JX_SETTER(jx_keep_item)
{
    if (!*value || (option->kind == JX_OPTION_MAP && (*value == '=' || !strchr(value, '='))))
        return jx_invalid(error, value, option->flag.value);
    g_ptr_array_add(G_STRUCT_MEMBER(GPtrArray *, spec, option->field), g_strdup(value));
    return true;
}
