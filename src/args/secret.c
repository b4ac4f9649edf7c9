#include "args/secret.h"

#include "base/text.h"

#include <string.h>

enum {
    SHORTEST_PART = 3 /* of a word; a shorter one would match the message's own numbers */
};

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
    if (!equals && *next == '=')
        return jx_fail(error, JX_ERROR_INVALID,
                       "--secret: a blank stands before the '='; write NAME=VALUE as one word");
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

bool jx_may_be_rest_of_secret(const char *word)
{
    return *word && !strpbrk(word, BLANKS) && !g_str_equal(word, "-") &&
           !g_file_test(word, G_FILE_TEST_EXISTS);
}

/* Not where `word` is only a part of a longer one. */
static bool replace_word(GString *text, const char *word)
{
    bool is_found = false;
    size_t length = strlen(word);
    for (const char *at = text->str; (at = strstr(at, word)); at++) {
        gssize start = at - text->str;
        if ((start && g_ascii_isalnum(at[-1])) || g_ascii_isalnum(at[length]))
            continue;
        g_string_insert(g_string_erase(text, start, (gssize)length), start, "***");
        at = text->str + start + strlen("***") - 1;
        is_found = true;
    }
    return is_found;
}

bool jx_replace_secret_parts(GString *text, const char *words)
{
    bool is_found = false;
    g_autofree char *shown = jx_printable(words);
    g_auto(GStrv) wholes = g_strsplit(shown, " ", -1);
    for (char **word = wholes; *word; word++)
        is_found |= **word && replace_word(text, *word);
    /* A message may name an image without its tag, or only its registry. */
    g_auto(GStrv) parts = g_strsplit_set(shown, " /:@=,", -1);
    for (char **part = parts; *part; part++)
        is_found |= strlen(*part) >= SHORTEST_PART && replace_word(text, *part);
    return is_found;
}

bool jx_may_hold_secret(const char *name)
{
    if (!g_str_has_prefix(name, JX_SECRET_FLAG))
        return false;
    /* A misspelling such as --secrets_file is shown. */
    const char *rest = name + strlen(JX_SECRET_FLAG);
    return strlen(rest) > strlen("s-file") || rest[strspn(rest, G_CSET_a_2_z "-_")];
}
