#include "args/secret.h"

#include <string.h>

/* Where a shell splits a variable that is not quoted. */
static const char BLANKS[] = " \t\n";

/* What follows `word` in `text`, if that is its first word; otherwise NULL. */
static const char *after_word(const char *text, const char *word)
{
    text += strspn(text, BLANKS);
    size_t length = strcspn(text, BLANKS);
    return length && length == strlen(word) && !strncmp(text, word, length) ? text + length : NULL;
}

bool jx_check_word_after_secret(const char *value, const char *next, GError **error)
{
    if (!next)
        return true;
    const char *equals = strchr(value, '=');
    const char *own = equals ? NULL : g_getenv(value);
    if (own && (g_str_equal(own, next) || after_word(own, next)))
        return jx_fail(error, JX_ERROR_INVALID,
                       "--secret %s is followed by its value; give the name alone", value);

    g_auto(GStrv) names = equals ? g_listenv() : NULL;
    for (char **name = names; name && *name; name++) {
        const char *rest = after_word(g_getenv(*name), equals + 1);
        if (rest && after_word(rest, next))
            return jx_fail(error, JX_ERROR_INVALID,
                           "--secret: the shell has split the value of %s at its blanks; quote it, "
                           "or write --secret %s",
                           *name, *name);
    }
    return true;
}

bool jx_secret_may_continue(const char *value)
{
    return strchr(value, '=') || !g_getenv(value);
}

bool jx_may_hold_secret(const char *name)
{
    if (!g_str_has_prefix(name, JX_SECRET_FLAG))
        return false;
    /* A misspelling such as --secrets_file is shown. */
    const char *rest = name + strlen(JX_SECRET_FLAG);
    return strlen(rest) > strlen("s-file") || rest[strspn(rest, G_CSET_a_2_z "-_")];
}
