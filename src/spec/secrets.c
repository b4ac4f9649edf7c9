#include "spec/secrets.h"

#include "base/caller.h"
#include "base/environment.h"
#include "base/text.h"
#include "spec/draft.h"
#include "spec/variables.h"

#include <string.h>
#include <sys/stat.h>

enum {
    WRAPPED_WIDTH = 60 /* tools wrap base64 at this column or a later one */
};

static bool check_secret(const char *entry, GError **error)
{
    for (const char *at = entry; *at != '='; at++) {
        if (!g_ascii_isalnum(*at) && !strchr("_-.", *at) && !(*at & 0x80))
            return jx_fail(error, JX_ERROR_INVALID,
                           "what stands before the '=' is no name, and is not shown in case it is "
                           "a secret; a name has only letters, digits, '_', '-' and '.'");
    }
    return jx_variable_check(entry, error);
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
    else if (!equals || check_secret(entry, error))
        return g_steal_pointer(&entry);
    return NULL;
}

/* Files of secrets, which people write as they do for dotenv, a shell or act. A value that is read
 * wrongly is hard to find, since it is masked, so whatever has two readings is refused. Any text
 * may be a stray part of a value, so no error shows any. */

static const char BLANKS[] = " \t";

typedef struct {
    const char *at; /* after an error, its place */
    GPtrArray *entries;
    const char *open_value; /* the value on the line before, if it had no quotes; or NULL */
} Reader;

static char *read_quoted(Reader *reader, GError **error)
{
    const char *open = reader->at, *close = strchr(open + 1, *open);
    if (!close) {
        jx_fail(error, JX_ERROR_INVALID,
                "this quote is never closed; if it belongs to the value, enclose the value in "
                "quotes of the other kind");
        return NULL;
    }
    reader->at = close + 1 + strspn(close + 1, BLANKS);
    if (!strchr("#\n", *reader->at)) {
        jx_fail(error, JX_ERROR_INVALID,
                "text follows the closing quote; a backslash escapes nothing, so enclose the "
                "value in quotes of the other kind");
        return NULL;
    }
    return g_strndup(open + 1, close - open - 1);
}

static char *read_unquoted(Reader *reader, GError **error)
{
    const char *start = reader->at;
    for (; *reader->at && *reader->at != '\n'; reader->at++) {
        if (*reader->at == '#' && strchr(BLANKS, reader->at[-1])) {
            jx_fail(error, JX_ERROR_INVALID,
                    "this '#' may start a comment or belong to the value; put the value in quotes");
            return NULL;
        }
    }
    return g_strchomp(g_strndup(start, reader->at - start));
}

/* Whether NAME=, with nothing after it, reads better as the last line of base64 that was wrapped.
 */
static bool ends_base64(const char *before, const char *name)
{
    static const char ALPHABET[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+/-_";
    return before && *before && !before[strspn(before, ALPHABET)] &&
           (strlen(before) + strlen(name) + 1) % 4 == 0 &&
           (strlen(before) >= WRAPPED_WIDTH || strpbrk(name, G_CSET_a_2_z));
}

/* `reader` is at the '=' after the name, which starts at `start`. */
static bool read_assignment(Reader *reader, const char *start, const char *before, GError **error)
{
    g_autofree char *name = g_strndup(start, reader->at - start);
    reader->at += 1 + strspn(reader->at + 1, BLANKS);
    bool quoted = *reader->at == '"' || *reader->at == '\'';
    g_autofree char *value = quoted ? read_quoted(reader, error) : read_unquoted(reader, error);
    if (!value)
        return false;
    const char *end = reader->at;
    reader->at = start;
    if (!quoted && (*value ? g_str_equal(value, "=") : ends_base64(before, name)))
        return jx_fail(error, JX_ERROR_INVALID,
                       "this line may be the end of a wrapped value; put each value on one line, "
                       "or in quotes");
    g_autofree char *entry = g_strconcat(name, "=", value, NULL);
    if (!check_secret(entry, error))
        return false;
    reader->open_value = quoted ? NULL : entry + strlen(name) + 1;
    g_ptr_array_add(reader->entries, g_steal_pointer(&entry));
    reader->at = end;
    return true;
}

/* Stops in the entry's last line. */
static bool read_entry(Reader *reader, GError **error)
{
    const char *before = g_steal_pointer(&reader->open_value);
    while (*reader->at != '\n' && g_unichar_isspace(g_utf8_get_char(reader->at)))
        reader->at = g_utf8_next_char(reader->at);
    if (!strncmp(reader->at, "export", strlen("export"))) {
        size_t blanks = strspn(reader->at + strlen("export"), BLANKS);
        reader->at += blanks ? strlen("export") + blanks : 0;
    }
    if (strchr("#\n", *reader->at))
        return true;

    const char *start = reader->at;
    reader->at += strcspn(start, "= \t\n");
    if (*reader->at == '=')
        return read_assignment(reader, start, before, error);
    if (!strchr("\n", reader->at[strspn(reader->at, BLANKS)]))
        return jx_fail(error, JX_ERROR_INVALID,
                       "a blank in a name; write NAME=VALUE with no blank before the '=', and put "
                       "a value of several lines in quotes");
    g_autofree char *name = g_strndup(start, reader->at - start);
    reader->at = start;
    if (!jx_caller_getenv(name))
        return jx_fail(error, JX_ERROR_INVALID,
                       "this line is neither NAME=VALUE nor the name of a variable that is set; "
                       "put a value of several lines in quotes");
    char *entry = jx_variable_resolve(name, error);
    if (entry)
        g_ptr_array_add(reader->entries, entry);
    return entry != NULL;
}

static void prefix_place(GError **error, const char *path, const char *text, const char *at)
{
    unsigned number = 1;
    for (const char *end; (end = memchr(text, '\n', at - text)); text = end + 1)
        number++;
    g_prefix_error(error, "%s:%u:%ld: ", path, number, g_utf8_strlen(text, at - text) + 1);
}

GPtrArray *jx_secrets_read(const char *path, GError **error)
{
    struct stat status;
    if (!jx_caller_value(JX_CALLER_FILE, path) && lstat(path, &status) != 0) {
        jx_fail_errno(error, "cannot find the secret file, whose name is not shown in case it is a "
                             "secret");
        return NULL;
    }
    g_autofree char *text = jx_variables_text(path, error);
    if (!text)
        return NULL;
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
    for (Reader reader = {text, entries}; *reader.at; reader.at += *reader.at == '\n') {
        if (!read_entry(&reader, error)) {
            prefix_place(error, path, text, reader.at);
            return NULL;
        }
        reader.at = strchrnul(reader.at, '\n');
    }
    return g_steal_pointer(&entries);
}

/* The options */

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
        return jx_variable_check(value, error);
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
void jx_finish_secrets(JxSpec *spec)
{
    if (!spec->secrets->len)
        return;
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
