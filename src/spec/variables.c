#include "spec/variables.h"

#include "base/environment.h"
#include "base/text.h"
#include "spec/draft.h"

#include <string.h>

enum {
    LARGEST_FILE = 16 << 20
};

static bool check_entry(const char *text, GError **error)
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
    if (!check_entry(text, error))
        return NULL;
    const char *own = strchr(text, '=') ? NULL : g_getenv(text);
    if (own && !jx_check_utf8(own, error)) {
        g_prefix_error(error, "the value of %s: ", text);
        return NULL;
    }
    return own ? g_strconcat(text, "=", own, NULL) : g_strdup(text);
}

char *jx_secret_resolve(const char *text, GError **error)
{
    g_autofree char *entry = jx_variable_resolve(text, error);
    if (!entry || strchr(entry, '='))
        return g_steal_pointer(&entry);
    g_autofree char *shown = jx_printable(text);
    jx_fail(error, JX_ERROR_INVALID, "%s is not set; export it, or write NAME=VALUE", shown);
    return NULL;
}

/* Files of secrets are often written for a shell or for act. Quotes that stayed in a value would
 * be hard to find, since it is masked. */
static void drop_enclosing_quotes(char *entry)
{
    char *equals = strchr(entry, '=');
    if (!equals || (equals[1] != '"' && equals[1] != '\''))
        return;
    char *value = equals + 1;
    const char *close = strchr(value + 1, *value);
    if (!close || close[1 + strspn(close + 1, " \t")])
        return;
    size_t length = close - value - 1;
    memmove(value, value + 1, length);
    value[length] = '\0';
}

/* A bare word in a file of secrets may be a stray line of one, so no error shows it. */
static bool read_line(char *line, bool secret, GPtrArray *entries, size_t *column, GError **error)
{
    char *start = line;
    while (g_unichar_isspace(g_utf8_get_char(start)))
        start = g_utf8_next_char(start);
    if (secret && g_str_has_prefix(start, "export "))
        start += strlen("export ");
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
    if (secret)
        drop_enclosing_quotes(start);
    g_autofree char *entry = jx_variable_resolve(start, error);
    if (!entry)
        return false;
    if (strchr(entry, '='))
        g_ptr_array_add(entries, g_steal_pointer(&entry));
    else if (secret)
        return jx_fail(error, JX_ERROR_INVALID,
                       "this line is neither NAME=VALUE nor the name of a variable that is set");
    return true;
}

static GPtrArray *read_file(const char *path, bool secret, GError **error)
{
    g_autofree char *text = jx_read_text(path, LARGEST_FILE, error);
    if (!text)
        return NULL;
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
    /* Were CR alone not the end of a line too, such a file would be one long variable. */
    char line_end = strchr(text, '\n') ? '\n' : '\r';
    unsigned number = 1;
    for (char *line = text, *next; line; line = next, number++) {
        next = jx_cut(line, line_end);
        if (g_str_has_suffix(line, "\r"))
            line[strlen(line) - 1] = '\0';
        size_t column;
        if (!read_line(line, secret, entries, &column, error)) {
            g_prefix_error(error, "%s:%u:%zu: ", path, number, column);
            return NULL;
        }
    }
    return g_steal_pointer(&entries);
}

GPtrArray *jx_variables_read(const char *path, GError **error)
{
    return read_file(path, false, error);
}

GPtrArray *jx_secrets_read(const char *path, GError **error)
{
    return read_file(path, true, error);
}

JX_SETTER(jx_add_variable)
{
    if (spec->draft->lint)
        return check_entry(value, error);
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

JX_SETTER(jx_add_secret)
{
    if (spec->draft->lint)
        return check_entry(value, error);
    char *entry = jx_secret_resolve(value, error);
    if (entry)
        g_ptr_array_add(spec->secrets, entry);
    return entry != NULL;
}

JX_SETTER(jx_add_secret_file)
{
    if (spec->draft->lint)
        return true;
    GPtrArray *entries = jx_secrets_read(value, error);
    if (entries)
        g_ptr_array_extend_and_steal(spec->secrets, entries);
    return entries != NULL;
}

/* Keeps the last secret of each name, which also takes the place of a variable. */
static void settle_secrets(JxSpec *spec)
{
    g_autoptr(GHashTable) last = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) all = spec->secrets;
    for (guint i = 0; i < all->len; i++)
        g_hash_table_insert(last, jx_variable_name(all->pdata[i]), all->pdata[i]);
    spec->secrets = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < all->len; i++) {
        g_autofree char *name = jx_variable_name(all->pdata[i]);
        json_object_del(spec->draft->variables, name);
        if (g_hash_table_lookup(last, name) == all->pdata[i])
            g_ptr_array_add(spec->secrets, g_steal_pointer(&all->pdata[i]));
    }
}

void jx_finish_variables(JxSpec *spec)
{
    if (spec->secrets->len)
        settle_secrets(spec);
    json_t *entries = json_array();
    const char *name;
    json_t *entry;
    json_object_foreach(spec->draft->variables, name, entry)
        json_array_append(entries, entry);
    json_object_set_new(spec->request, "Env", entries);
}
