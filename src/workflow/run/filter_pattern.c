#include "workflow/run/filter_pattern.h"

#include <string.h>

/* The pattern is applied piece by piece to the set of places in the name that the pieces so far can
 * reach, so that no pattern causes backtracking. */
typedef struct {
    gunichar *letters;
    glong length;
    bool *reached; /* length + 1 places */
} Subject;

/* One character of the name: `letter`, or any that the class from `first` to `end` lists. */
typedef struct {
    gunichar letter;
    const char *first, *end;
} Atom;

static bool atom_accepts(const Atom *atom, gunichar letter)
{
    if (!atom->first)
        return letter == atom->letter;
    for (const char *at = atom->first; at < atom->end; at++) {
        guchar low = *at, high = low;
        if (at + 2 < atom->end && at[1] == '-') {
            at += 2;
            high = *at;
        }
        if (letter >= low && letter <= high)
            return true;
    }
    return false;
}

static const char *read_atom(const char *at, Atom *atom)
{
    const char *end = *at == '[' ? strchr(at, ']') : NULL;
    if (end) {
        *atom = (Atom){.first = at + 1, .end = end};
        return end + 1;
    }
    if (*at == '\\' && at[1])
        at++;
    *atom = (Atom){.letter = g_utf8_get_char(at)};
    return g_utf8_next_char(at);
}

static const char *apply_atom(const Subject *subject, const char *at)
{
    Atom atom;
    at = read_atom(at, &atom);
    bool optional = *at == '?', repeated = *at == '+';
    bool *reached = subject->reached, was_reached = reached[0];
    reached[0] &= optional;
    for (glong i = 1; i <= subject->length; i++) {
        bool steps = (was_reached || (repeated && reached[i - 1])) &&
                     atom_accepts(&atom, subject->letters[i - 1]);
        was_reached = reached[i];
        reached[i] = steps || (optional && was_reached);
    }
    return optional || repeated ? at + 1 : at;
}

static const char *apply_stars(const Subject *subject, const char *at)
{
    size_t stars = strspn(at, "*");
    bool whole_folders = stars > 1 && at[stars] == '/';
    bool open = false;
    for (glong i = 1; i <= subject->length; i++) {
        bool slash = subject->letters[i - 1] == '/';
        open = (open || subject->reached[i - 1]) && (stars > 1 || !slash);
        subject->reached[i] |= open && (slash || !whole_folders);
    }
    return at + stars + whole_folders;
}

bool jx_pattern_matches(const char *pattern, const char *name)
{
    g_autofree char *valid_pattern = g_utf8_make_valid(pattern, -1);
    g_autofree char *valid_name = g_utf8_make_valid(name, -1);
    glong length = 0;
    g_autofree gunichar *letters = g_utf8_to_ucs4_fast(valid_name, -1, &length);
    g_autofree bool *reached = g_new0(bool, length + 1);
    Subject subject = {letters, length, reached};

    reached[0] = true;
    for (const char *at = valid_pattern; *at && memchr(reached, true, length + 1);)
        at = *at == '*' ? apply_stars(&subject, at) : apply_atom(&subject, at);
    return reached[length];
}

const char *jx_pattern_deciding(const char *const *patterns, const char *name)
{
    for (guint i = g_strv_length((char **)patterns); i-- > 0;)
        if (jx_pattern_matches(patterns[i] + (patterns[i][0] == '!'), name))
            return patterns[i];
    return NULL;
}
