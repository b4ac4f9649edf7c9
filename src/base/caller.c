#include "base/caller.h"

#include <string.h>

/* The keys are a kind and a name. NULL unless the caller is remote. */
static GHashTable *values;

void jx_caller_add(GString *sent, JxCallerKind kind, const char *name, const char *value)
{
    g_string_append_c(sent, (char)kind);
    g_string_append_len(sent, name, (gssize)strlen(name) + 1);
    g_string_append_len(sent, value, (gssize)strlen(value) + 1);
}

void jx_caller_adopt(const char *sent, size_t length)
{
    values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    char *strings[2];
    for (size_t at = 0; at < length;) {
        for (size_t i = 0; i < 2; i++) {
            strings[i] = g_strndup(sent + at, strnlen(sent + at, length - at));
            at = MIN(at + strlen(strings[i]) + 1, length);
        }
        g_hash_table_insert(values, strings[0], strings[1]);
    }
}

gboolean jx_caller_is_remote(void)
{
    return values != NULL;
}

const char *jx_caller_value(JxCallerKind kind, const char *name)
{
    g_autofree char *key = values ? g_strdup_printf("%c%s", kind, name) : NULL;
    return key ? g_hash_table_lookup(values, key) : NULL;
}

const char *jx_caller_getenv(const char *name)
{
    return values ? jx_caller_value(JX_CALLER_VARIABLE, name) : g_getenv(name);
}

char **jx_caller_listenv(void)
{
    if (!values)
        return g_listenv();
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_autofree const char **keys = (const char **)g_hash_table_get_keys_as_array(values, NULL);
    for (const char **key = keys; *key; key++) {
        if (**key == JX_CALLER_VARIABLE)
            g_strv_builder_add(names, *key + 1);
    }
    return g_strv_builder_end(names);
}
