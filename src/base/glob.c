#include "base/glob.h"

#include <string.h>

enum {
    FIRST_STRAY_BYTE = 0xDC00 /* no character is in this range */
};

gunichar jx_glob_next_character(const char **text)
{
    guchar first = **text;
    gunichar character = first < 0x80 ? first : g_utf8_get_char_validated(*text, -1);
    bool is_valid = first < 0x80 || g_unichar_validate(character);
    *text = is_valid ? g_utf8_next_char(*text) : *text + 1;
    return is_valid ? character : FIRST_STRAY_BYTE + (gunichar)first;
}

static gunichar next_unescaped(const char **pattern)
{
    *pattern += **pattern == '\\' && (*pattern)[1];
    return jx_glob_next_character(pattern);
}

static gboolean is_blank(gunichar character)
{
    return character == '\t' || g_unichar_type(character) == G_UNICODE_SPACE_SEPARATOR;
}

/* Moves past a class such as [:digit:], if one is next, and sets *found if it has `character`. */
static bool next_class(const char **pattern, gunichar character, bool *found)
{
    static const struct {
        const char *name;
        gboolean (*has)(gunichar);
    } classes[] = {
        {"[:alnum:]", g_unichar_isalnum}, {"[:alpha:]", g_unichar_isalpha},
        {"[:blank:]", is_blank},          {"[:cntrl:]", g_unichar_iscntrl},
        {"[:digit:]", g_unichar_isdigit}, {"[:graph:]", g_unichar_isgraph},
        {"[:lower:]", g_unichar_islower}, {"[:print:]", g_unichar_isprint},
        {"[:punct:]", g_unichar_ispunct}, {"[:space:]", g_unichar_isspace},
        {"[:upper:]", g_unichar_isupper}, {"[:xdigit:]", g_unichar_isxdigit},
    };
    for (size_t i = 0; **pattern == '[' && i < G_N_ELEMENTS(classes); i++) {
        if (g_str_has_prefix(*pattern, classes[i].name)) {
            *pattern += strlen(classes[i].name);
            *found |= classes[i].has(character);
            return true;
        }
    }
    return false;
}

/* Reads the set that starts at `at`, and gives what follows it; NULL if its '[' is not closed. */
static const char *read_set(const char *at, gunichar character, bool *matches)
{
    bool negated = at[1] == '!' || at[1] == '^', found = false;
    at += 1 + negated;
    do { /* A ']' that comes first is a member. */
        if (!*at)
            return NULL;
        if (next_class(&at, character, &found))
            continue;
        gunichar first = next_unescaped(&at), last = first;
        if (at[0] == '-' && at[1] && at[1] != ']') {
            at++;
            last = next_unescaped(&at);
        }
        found |= first <= character && character <= last;
    } while (*at != ']');
    *matches = found != negated;
    return at + 1;
}

bool jx_glob_next_item(const char **pattern, gunichar character)
{
    bool matches = true;
    const char *next = **pattern == '?'   ? *pattern + 1
                       : **pattern == '[' ? read_set(*pattern, character, &matches)
                                          : NULL;
    if (!next)
        return next_unescaped(pattern) == character;
    *pattern = next;
    return matches;
}

char *jx_glob_literal(const char *pattern)
{
    g_autoptr(GString) name = g_string_new(NULL);
    while (*pattern) {
        const char *after_set = *pattern == '[' ? read_set(pattern, 0, &(bool){0}) : NULL;
        const char *start = pattern + (after_set != NULL), *end = start;
        next_unescaped(&end);
        if (after_set ? end + 1 != after_set : *start == '*' || *start == '?')
            return NULL;
        start += *start == '\\' && start[1];
        g_string_append_len(name, start, end - start);
        pattern = after_set ? after_set : end;
    }
    return g_string_free(g_steal_pointer(&name), FALSE);
}

/* After a mismatch, only the last `*` needs to take one more character. */
static bool matches_name(const char *pattern, const char *name)
{
    const char *after_star = NULL, *star_end = NULL;
    while (*name) {
        if (*pattern == '*') {
            after_star = ++pattern;
            star_end = name;
        } else if (!*pattern || !jx_glob_next_item(&pattern, jx_glob_next_character(&name))) {
            if (!after_star)
                return false;
            jx_glob_next_character(&star_end);
            pattern = after_star;
            name = star_end;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

/* reached[N] says that the first N parts can stand for the names so far. False if none is set. */
static bool pass_empty_stars(char *const *parts, bool *reached)
{
    bool any = reached[0];
    for (size_t i = 0; parts[i]; i++) {
        reached[i + 1] |= reached[i] && g_str_equal(parts[i], "**");
        any |= reached[i + 1];
    }
    return any;
}

JxGlobFit jx_glob_fit(char *const *parts, const char *relative)
{
    size_t count = g_strv_length((char **)parts);
    g_autofree bool *reached = g_new0(bool, count + 1);
    reached[0] = true;
    JxGlobFit fit = {.below = pass_empty_stars(parts, reached)};
    g_autofree char *names = g_strdup(relative);
    for (char *rest = *names ? names : NULL; rest && fit.below;) {
        const char *name = strsep(&rest, "/");
        fit.folder_above |= reached[count];
        reached[count] = false;
        for (size_t i = count; i-- > 0;) {
            if (reached[i] && !g_str_equal(parts[i], "**")) {
                reached[i + 1] |= matches_name(parts[i], name);
                reached[i] = false;
            }
        }
        fit.below = pass_empty_stars(parts, reached);
    }
    fit.path = reached[count];
    return fit;
}
