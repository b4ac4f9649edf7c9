#include "spec/variables.h"

#include "base/caller.h"
#include "base/environment.h"
#include "base/text.h"
#include "spec/draft.h"
#include "spec/values.h"

#include <string.h>

enum {
    LARGEST_FILE = 16 << 20
};

bool jx_variable_check(const char *text, GError **error)
{
    if (!*text || *text == '=')
        return jx_fail(error, JX_ERROR_INVALID, "a name is missing; write NAME or NAME=VALUE");
    if (strlen(text) > JX_LONGEST_VARIABLE)
        return jx_fail(error, JX_ERROR_INVALID,
                       "Linux cannot pass a variable over 128 KiB; mount it as a file");
    return true;
}

char *jx_variable_resolve(const char *text, GError **error)
{
    if (!jx_variable_check(text, error))
        return NULL;
    const char *own = strchr(text, '=') ? NULL : jx_caller_getenv(text);
    if (own && !jx_check_utf8(own, error)) {
        g_prefix_error(error, "the value of %s: ", text);
        return NULL;
    }
    return own ? g_strconcat(text, "=", own, NULL) : g_strdup(text);
}

char *jx_variables_text(const char *path, GError **error)
{
    char *text = jx_read_text(path, LARGEST_FILE, error);
    if (!text)
        return NULL;
    /* Were CR alone not the end of a line too, such a file would be one long variable. */
    if (!strchr(text, '\n'))
        return g_strdelimit(text, "\r", '\n');
    char *out = text;
    for (const char *in = text; *in; in++) {
        if (*in != '\r' || (in[1] && in[1] != '\n'))
            *out++ = *in;
    }
    *out = '\0';
    return text;
}

static bool read_line(const char *line, GPtrArray *entries, size_t *column, GError **error)
{
    const char *start = line;
    while (g_unichar_isspace(g_utf8_get_char(start)))
        start = g_utf8_next_char(start);
    *column = g_utf8_strlen(line, start - line) + 1;
    if (!*start || *start == '#')
        return true;
    size_t name_length = strcspn(start, "= \t");
    if (start[name_length] && start[name_length] != '=') {
        *column += g_utf8_strlen(start, (gssize)name_length);
        return jx_fail(error, JX_ERROR_INVALID,
                       "a blank in a name; write NAME=VALUE, with no 'export' and no blank "
                       "before the '='");
    }
    g_autofree char *entry = jx_variable_resolve(start, error);
    if (!entry)
        return false;
    if (strchr(entry, '='))
        g_ptr_array_add(entries, g_steal_pointer(&entry));
    return true;
}

GPtrArray *jx_variables_read(const char *path, GError **error)
{
    g_autofree char *text = jx_variables_text(path, error);
    if (!text)
        return NULL;
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
    unsigned number = 1;
    for (char *line = text, *next; line; line = next, number++) {
        next = jx_cut(line, '\n');
        size_t column;
        if (!read_line(line, entries, &column, error)) {
            g_prefix_error(error, "%s:%u:%zu: ", path, number, column);
            return NULL;
        }
    }
    return g_steal_pointer(&entries);
}

JX_SETTER(jx_add_variable)
{
    if (spec->draft->lint)
        return jx_variable_check(value, error);
    g_autofree char *entry = jx_variable_resolve(value, error);
    if (!entry)
        return false;
    g_autofree char *name = jx_variable_name(entry);
    json_object_set_new(spec->draft->variables, name, json_string(entry));
    json_object_set_new(spec->draft->named_by_env, name, json_true());
    return true;
}

JX_SETTER(jx_add_variable_file)
{
    if (spec->draft->lint)
        return true;
    g_autoptr(GPtrArray) entries = jx_variables_read(value, error);
    for (guint i = 0; entries && i < entries->len; i++) {
        g_autofree char *name = jx_variable_name(entries->pdata[i]);
        if (!json_object_get(spec->draft->named_by_env, name))
            json_object_set_new(spec->draft->variables, name, json_string(entries->pdata[i]));
    }
    return entries != NULL;
}

void jx_finish_variables(JxSpec *spec)
{
    json_t *entries = json_array();
    const char *name;
    json_t *entry;
    json_object_foreach(spec->draft->variables, name, entry)
        json_array_append(entries, entry);
    json_object_set_new(spec->request, "Env", entries);
}
