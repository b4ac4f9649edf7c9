#include "base/json.h"

#include "base/text.h"

#include <errno.h>
#include <string.h>

json_t *jx_json_at(const json_t *root, const char *path)
{
    g_autofree char *keys = g_strdup(path);
    json_t *value = (json_t *)root;
    for (char *rest = keys; rest && value;)
        value = json_object_get(value, strsep(&rest, "."));
    return value;
}

const char *jx_json_string(const json_t *root, const char *path)
{
    return json_string_value(jx_json_at(root, path));
}

gint64 jx_json_integer(const json_t *root, const char *path)
{
    return json_integer_value(jx_json_at(root, path));
}

bool jx_json_true(const json_t *root, const char *path)
{
    const json_t *value = jx_json_at(root, path);
    return json_is_true(value);
}

bool jx_json_is(const json_t *root, const char *path, const char *text)
{
    const char *found = jx_json_string(root, path);
    return found && g_str_equal(found, text);
}

void jx_json_set(json_t *root, const char *path, json_t *value)
{
    const char *dot = strrchr(path, '.');
    if (dot) {
        g_autofree char *parent = g_strndup(path, dot - path);
        root = jx_json_ensure_object(root, parent);
    }
    json_object_set_new(root, dot ? dot + 1 : path, value);
}

json_t *jx_json_ensure_object(json_t *root, const char *path)
{
    json_t *object = jx_json_at(root, path);
    if (!json_is_object(object)) {
        object = json_object();
        jx_json_set(root, path, object);
    }
    return object;
}

void jx_json_append(json_t *root, const char *path, json_t *value)
{
    json_t *array = jx_json_at(root, path);
    if (!json_is_array(array)) {
        array = json_array();
        jx_json_set(root, path, array);
    }
    json_array_append_new(array, value);
}

json_t *jx_json_text(const char *bytes)
{
    g_autofree char *valid = g_utf8_make_valid(bytes, -1);
    return json_string_nocheck(valid);
}

json_t *jx_json_from_strv(const char *const *strings)
{
    json_t *array = json_array();
    for (; strings && *strings; strings++)
        json_array_append_new(array, jx_json_text(*strings));
    return array;
}

char **jx_json_to_strv(const json_t *array)
{
    char **strings = g_new0(char *, json_array_size(array) + 1);
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        if (text)
            strings[count++] = g_strdup(text);
    }
    return strings;
}

char *jx_json_dump(const json_t *value, size_t flags)
{
    return json_dumps(value, flags | JSON_ENCODE_ANY);
}

json_t *jx_json_load_file(const char *path, size_t limit, GError **error)
{
    g_autofree char *text = jx_read_text(path, limit, error);
    if (!text)
        return NULL;
    json_error_t problem;
    errno = 0;
    json_t *value = json_loads(text, JSON_DECODE_ANY, &problem);
    if (value)
        return value;
    /* jansson reports a failed allocation as a mistake in the text. */
    if (errno == ENOMEM) {
        jx_fail(error, JX_ERROR_FAILED, "%s: there is not enough memory to read it", path);
        return NULL;
    }
    /* jansson quotes the text at that place, which may be a password. */
    char *quotation = strstr(problem.text, " near '");
    if (quotation)
        *quotation = '\0';
    g_autofree char *cause = jx_printable(problem.text);
    jx_fail(error, JX_ERROR_INVALID, "%s:%d:%d: not valid JSON: %s", path, problem.line,
            problem.column, cause);
    return NULL;
}
