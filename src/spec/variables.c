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

bool jx_secret_check(const char *entry, GError **error)
{
    for (const char *at = entry; *at != '='; at++) {
        if (!g_ascii_isalnum(*at) && !strchr("_-.", *at) && !(*at & 0x80))
            return jx_fail(error, JX_ERROR_INVALID,
                           "what stands before the '=' is no name, and is not shown in case it is "
                           "a secret; a name has only letters, digits, '_', '-' and '.'");
    }
    return check_entry(entry, error);
}

/* The name of a variable of ours that has this value, or NULL. */
static char *variable_holding(const char *value)
{
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++) {
        if (g_strcmp0(g_getenv(*name), value) == 0)
            return jx_printable(*name);
    }
    return NULL;
}

char *jx_secret_resolve(const char *text, GError **error)
{
    g_autofree char *entry = jx_variable_resolve(text, error);
    if (!entry)
        return NULL;
    const char *equals = strchr(text, '=');
    bool is_unset = !strchr(entry, '=');
    /* A value in base64 ends in one or two '=', and so reads as a name with next to no value. */
    bool is_padded = equals && (g_str_equal(equals, "=") || g_str_equal(equals, "=="));
    g_autofree char *holder = is_unset || is_padded ? variable_holding(text) : NULL;
    if (holder)
        jx_fail(error, JX_ERROR_INVALID, "this is the value of %s; give its name instead", holder);
    else if (is_unset)
        jx_fail(error, JX_ERROR_INVALID,
                "no variable of this name is set (it is not shown, in case it is a secret); export "
                "it, or write NAME=VALUE");
    else if (is_padded && equals[1])
        jx_fail(error, JX_ERROR_INVALID, "this looks like a value alone; write NAME=VALUE");
    else if (!equals || jx_secret_check(entry, error))
        return g_steal_pointer(&entry);
    return NULL;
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

/* How often the option has been given in the current layer. */
static unsigned count_given(const JxDraft *draft, const JxOption *option)
{
    unsigned count = 0;
    for (guint i = 0; i < draft->given->len; i++) {
        const JxGivenOption *given = &g_array_index(draft->given, JxGivenOption, i);
        count += given->option == option && given->layer == draft->layer;
    }
    return count;
}

JX_SETTER(jx_add_secret)
{
    if (spec->draft->lint)
        return check_entry(value, error);
    char *entry = jx_secret_resolve(value, error);
    if (entry)
        g_ptr_array_add(spec->secrets, entry);
    else
        g_prefix_error(error, "number %u: ", count_given(spec->draft, option) + 1);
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
