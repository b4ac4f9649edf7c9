/* Braces are expanded first. Each result is then matched from its end to its start, keeping the set
 * of the name's positions from which the rest of the pattern matches, so nothing is tried twice. */
#include "workflow/builtin/name_pattern.h"

#include "base/glob.h"

#include <limits.h>
#include <string.h>

enum {
    MAX_BYTES = 1024,
    MAX_ALTERNATIVES = 1000,
    MAX_GROUP_DEPTH = 3,
};

struct JxNamePattern {
    bool negated;
    GPtrArray *alternatives; /* patterns without braces */
};

/* The `stop` or `close` that ends the part at `at`, outside inner brackets; else NULL. */
static const char *end_of_part(const char *at, char open, char stop, char close)
{
    for (int depth = 0; *at; at++) {
        if (*at == '\\' && at[1])
            at++;
        else if (depth == 0 && (*at == stop || *at == close))
            return at;
        else
            depth += (*at == open) - (*at == close);
    }
    return NULL;
}

/* Adds the values of a range such as 1..9, 08..12..2 or a..e, and none for any other text. */
static void list_range(const char *text, GPtrArray *values)
{
    g_auto(GStrv) ends = g_regex_split_simple("^(?|(-?\\d{1,9})\\.\\.(-?\\d{1,9})|([a-zA-Z])\\.\\.("
                                              "[a-zA-Z]))(?|\\.\\.-?(\\d{1,9})|())\\z",
                                              text, G_REGEX_RAW, 0);
    if (g_strv_length(ends) < 4)
        return;
    bool letters = g_ascii_isalpha(*ends[1]);
    gint64 first = letters ? *ends[1] : g_ascii_strtoll(ends[1], NULL, 10);
    gint64 last = letters ? *ends[2] : g_ascii_strtoll(ends[2], NULL, 10);
    gint64 step = MAX(g_ascii_strtoll(ends[3], NULL, 10), 1);
    bool padded = g_regex_match_simple("^(.*?\\.\\.)?-?0\\d", text, 0, 0);
    int width = padded ? (int)MAX(strlen(ends[1]), strlen(ends[2])) : 0;
    for (gint64 gone = 0; gone <= ABS(last - first) && values->len <= MAX_ALTERNATIVES;
         gone += step) {
        int value = (int)(last < first ? first - gone : first + gone);
        g_ptr_array_add(values, letters ? g_strdup_printf("%c", value)
                                        : g_strdup_printf("%0*d", width, value));
    }
}

/* What the braces from `open` to `close` stand for. None if they are plain text, as in {a}. */
static GPtrArray *list_values(const char *open, const char *close)
{
    GPtrArray *values = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *inside = g_strndup(open + 1, close - open - 1);
    if (end_of_part(open + 1, '{', ',', '}') == close) {
        list_range(inside, values);
        return values;
    }
    for (const char *at = open, *end; at < close; at = end) {
        end = end_of_part(at + 1, '{', ',', '}');
        g_ptr_array_add(values, g_strndup(at + 1, end - at - 1));
    }
    return values;
}

/* False if there are too many. */
static bool add_alternatives(GPtrArray *alternatives, const char *text)
{
    for (const char *at = text; *at; at++) {
        if ((*at == '\\' && at[1]) || (*at == '$' && at[1] == '{')) {
            at++;
            continue;
        }
        const char *close = *at == '{' ? end_of_part(at + 1, '{', '}', '}') : NULL;
        g_autoptr(GPtrArray) values = close ? list_values(at, close) : NULL;
        if (!values || !values->len)
            continue;
        for (guint i = 0; i < values->len; i++) {
            g_autofree char *one = g_strdup_printf("%.*s%s%s", (int)(at - text), text,
                                                   (char *)values->pdata[i], close + 1);
            if (!add_alternatives(alternatives, one))
                return false;
        }
        return true;
    }
    g_ptr_array_add(alternatives, g_strdup(text));
    return alternatives->len <= MAX_ALTERNATIVES;
}

/* The ')' of the group that starts at `at`, or NULL if none starts there. */
static const char *end_of_group(const char *at)
{
    return strchr("@?*+!", *at) && at[1] == '(' ? end_of_part(at + 2, '(', ')', ')') : NULL;
}

static bool is_too_deep(const char *text)
{
    int depth = 0;
    for (; *text && depth <= MAX_GROUP_DEPTH; text++) {
        if (*text == '\\' && text[1])
            text++;
        else
            depth = MAX(depth + (*text == '(') - (*text == ')'), 0);
    }
    return depth > MAX_GROUP_DEPTH;
}

JxNamePattern *jx_name_pattern_new(const char *text, GError **error)
{
    g_autoptr(JxNamePattern) pattern = g_new(JxNamePattern, 1);
    size_t marks = strspn(text, "!");
    *pattern = (JxNamePattern){marks % 2, g_ptr_array_new_with_free_func(g_free)};
    /* minimatch takes a pattern that starts with '#' for a comment, which matches nothing. */
    bool fits = strlen(text) <= MAX_BYTES &&
                (*text == '#' || add_alternatives(pattern->alternatives, text + marks));
    for (guint i = 0; fits && i < pattern->alternatives->len; i++)
        fits = !is_too_deep(pattern->alternatives->pdata[i]);
    if (fits)
        return g_steal_pointer(&pattern);
    jx_fail(error, JX_ERROR_INVALID,
            "a pattern may have %d bytes, %d alternatives in braces, and %d levels of parentheses",
            MAX_BYTES, MAX_ALTERNATIVES, MAX_GROUP_DEPTH);
    return NULL;
}

void jx_name_pattern_free(JxNamePattern *pattern)
{
    g_ptr_array_unref(pattern->alternatives);
    g_free(pattern);
}

typedef struct {
    gunichar characters[NAME_MAX];
    int length;
} Name;

/* A set of positions in a name, from 0 to its length. */
typedef struct {
    bool has[NAME_MAX + 1];
} Positions;

static bool add_positions(Positions *set, const Positions *more)
{
    bool grew = false;
    for (int i = 0; i <= NAME_MAX; i++) {
        grew |= more->has[i] && !set->has[i];
        set->has[i] |= more->has[i];
    }
    return grew;
}

/* Each starts_of function gives the positions from which a piece of a pattern reaches `ends`. */
static Positions starts_of_items(const Name *name, const char *at, const char *end,
                                 const Positions *ends);

static Positions starts_of_star(const Name *name, Positions ends)
{
    for (int i = name->length; i-- > 0;)
        ends.has[i] |= ends.has[i + 1];
    ends.has[0] &= name->characters[0] != '.';
    return ends;
}

static Positions starts_of_choices(const Name *name, const char *open, const Positions *ends)
{
    Positions starts = {0};
    for (const char *at = open, *end; *at != ')'; at = end) {
        end = end_of_part(at + 1, '(', '|', ')');
        Positions more = starts_of_items(name, at + 1, end, ends);
        add_positions(&starts, &more);
    }
    return starts;
}

static Positions starts_of_group(const Name *name, const char *group, const Positions *ends)
{
    Positions starts = starts_of_choices(name, group + 1, ends);
    if (*group == '!') {
        /* As in minimatch, this is a `*` that may not start where a choice would lead to a match.
         */
        Positions others = starts_of_star(name, *ends);
        for (int i = 0; i <= name->length; i++)
            others.has[i] &= !starts.has[i];
        return others;
    }
    for (bool grew = *group == '*' || *group == '+'; grew;) {
        Positions more = starts_of_choices(name, group + 1, &starts);
        grew = add_positions(&starts, &more);
    }
    if (*group == '*' || *group == '?')
        add_positions(&starts, ends);
    return starts;
}

static Positions starts_of_character(const Name *name, const char *item, const Positions *ends)
{
    Positions starts = {0};
    for (int i = 0; i < name->length; i++)
        starts.has[i] =
            ends->has[i + 1] && jx_glob_next_item(&(const char *){item}, name->characters[i]);
    if (name->characters[0] == '.' && (*item == '?' || *item == '['))
        starts.has[0] &= g_str_has_prefix(item, "[.]");
    return starts;
}

static Positions starts_of_items(const Name *name, const char *at, const char *end,
                                 const Positions *ends)
{
    g_autoptr(GPtrArray) items = g_ptr_array_new();
    while (at < end) {
        g_ptr_array_add(items, (char *)at);
        const char *close = end_of_group(at);
        if (close || *at == '*')
            at = (close ? close : at) + 1;
        else
            jx_glob_next_item(&at, 0);
    }
    Positions starts = *ends;
    for (guint i = items->len; i-- > 0;) {
        const char *item = items->pdata[i];
        if (end_of_group(item))
            starts = starts_of_group(name, item, &starts);
        else if (*item == '*')
            starts = starts_of_star(name, starts);
        else
            starts = starts_of_character(name, item, &starts);
    }
    return starts;
}

bool jx_name_pattern_matches(const JxNamePattern *pattern, const char *text)
{
    Name name = {0};
    while (*text && name.length < NAME_MAX)
        name.characters[name.length++] = jx_glob_next_character(&text);
    Positions end = {0};
    end.has[name.length] = true;
    for (guint i = 0; i < pattern->alternatives->len; i++) {
        const char *items = pattern->alternatives->pdata[i];
        /* A name has no folders, so a leading globstar stands for none. */
        while (g_str_has_prefix(items, "**/"))
            items += strlen("**/");
        if (starts_of_items(&name, items, strchr(items, '\0'), &end).has[0])
            return !pattern->negated;
    }
    return pattern->negated;
}
