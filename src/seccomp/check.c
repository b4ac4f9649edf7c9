/* Each key has a rule, in one table for each kind of object. */
#include "seccomp/check.h"

#include "base/text.h"
#include "seccomp/compile.h"

enum {
    LAST_ARGUMENT = 5,
    LARGEST_ERRNO = 4095,
    MOST_KEYS = 12,
};

typedef struct Key Key;
typedef bool (*Check)(const JxProfile *profile, const Key *key, const json_t *value,
                      GError **error);

struct Key {
    const char *name;
    Check check;
    bool list, required;
    const char *const *words; /* for check_word() */
    guint64 largest;          /* for check_number() */
    const Key *keys;          /* for check_object() */
};

static bool check_text(const JxProfile *profile, const Key *key, const json_t *value,
                       GError **error)
{
    guint64 number;
    return (json_is_string(value) && !jx_profile_number(value, &number)) ||
           jx_profile_fail(profile, value, error, "this must be a string");
}

static bool check_word(const JxProfile *profile, const Key *key, const json_t *value,
                       GError **error)
{
    if (!check_text(profile, key, value, error))
        return false;
    const char *word = json_string_value(value);
    if (g_strv_contains(key->words, word))
        return true;
    g_autofree char *suggestion = jx_suggestion(word, key->words);
    g_autofree char *known = g_strjoinv(", ", (char **)key->words);
    if (*suggestion)
        return jx_profile_fail(profile, value, error, "unknown value '%s'%s", word, suggestion);
    return jx_profile_fail(profile, value, error, "unknown value '%s'; use one of %s", word, known);
}

static bool check_number(const JxProfile *profile, const Key *key, const json_t *value,
                         GError **error)
{
    guint64 number;
    return (jx_profile_number(value, &number) && number <= key->largest) ||
           jx_profile_fail(profile, value, error,
                           "this must be a whole number from 0 to %" G_GUINT64_FORMAT,
                           key->largest);
}

static bool check_form(const JxProfile *profile, const json_t *value, const char *pattern,
                       const char *example, GError **error)
{
    const char *text = json_string_value(value);
    return (text && g_regex_match_simple(pattern, text, 0, 0)) ||
           jx_profile_fail(profile, value, error, "this must be of the form \"%s\"", example);
}

static bool check_architecture(const JxProfile *profile, const Key *key, const json_t *value,
                               GError **error)
{
    return check_form(profile, value, "^SCMP_ARCH_[A-Z0-9_]+$", "SCMP_ARCH_X86_64", error);
}

/* A capability or an architecture that is spelt otherwise would never match its condition. */
static bool check_capability(const JxProfile *profile, const Key *key, const json_t *value,
                             GError **error)
{
    return check_form(profile, value, "^CAP_[A-Z_]+$", "CAP_SYS_NICE", error);
}

static bool check_short_architecture(const JxProfile *profile, const Key *key, const json_t *value,
                                     GError **error)
{
    return check_form(profile, value, "^[a-z0-9_]+$", "amd64", error);
}

static bool check_kernel(const JxProfile *profile, const Key *key, const json_t *value,
                         GError **error)
{
    return check_form(profile, value, "^([0-9]{1,3}\\.[0-9]{1,3})?$", "4.8", error);
}

static bool is_given(const json_t *value)
{
    return value && !json_is_null(value);
}

static bool check_member(const JxProfile *profile, const Key *key, const json_t *object,
                         GError **error)
{
    const json_t *value = json_object_get(object, key->name);
    if (!is_given(value))
        return !key->required ||
               jx_profile_fail(profile, object, error, "'%s' is missing", key->name);
    /* null, true and false are shared values, which have no position in the text. */
    if (json_is_boolean(value))
        return jx_profile_fail(profile, object, error, "'%s' cannot be true or false", key->name);
    if (!key->list)
        return key->check(profile, key, value, error);
    if (!json_is_array(value))
        return jx_profile_fail(profile, value, error, "this must be a list");
    size_t index;
    const json_t *item;
    json_array_foreach(value, index, item) {
        if (json_is_boolean(item) || json_is_null(item))
            return jx_profile_fail(profile, value, error, "a list cannot hold true, false or null");
        if (!key->check(profile, key, item, error))
            return false;
    }
    return true;
}

/* A key of another engine is passed on, but a misspelt one would widen its rule in silence. */
static bool check_object(const JxProfile *profile, const Key *key, const json_t *value,
                         GError **error)
{
    if (!json_is_object(value))
        return jx_profile_fail(profile, value, error, "this must be an object");
    const char *names[MOST_KEYS + 1] = {NULL}, *name;
    for (size_t i = 0; key->keys[i].name; i++)
        names[i] = key->keys[i].name;
    const json_t *member;
    json_object_foreach((json_t *)value, name, member) {
        const char *meant = g_strv_contains(names, name) ? NULL : jx_nearest(name, names);
        if (meant)
            return jx_profile_fail(profile, value, error, "unknown key '%s'; did you mean '%s'?",
                                   name, meant);
    }
    for (const Key *known = key->keys; known->name; known++) {
        if (!check_member(profile, known, value, error))
            return false;
    }
    return true;
}

static bool check_rule(const JxProfile *profile, const Key *key, const json_t *rule, GError **error)
{
    if (!check_object(profile, key, rule, error))
        return false;
    const char *name = jx_json_string(rule, "name");
    const json_t *names = json_object_get(rule, "names");
    if (name && *name && json_array_size(names))
        return jx_profile_fail(profile, rule, error, "give 'names' or 'name', not both");
    return name || is_given(names) || jx_profile_fail(profile, rule, error, "'names' is missing");
}

static const Key argument_keys[] = {
    {"index", check_number, .largest = LAST_ARGUMENT},
    {"op", check_word, .required = true, .words = jx_seccomp_operators},
    {"value", check_number, .largest = G_MAXUINT64},
    {"valueTwo", check_number, .largest = G_MAXUINT64},
    {NULL},
};

static const Key condition_keys[] = {
    {"caps", check_capability, .list = true},
    {"arches", check_short_architecture, .list = true},
    {"minKernel", check_kernel},
    {NULL},
};

static const Key rule_keys[] = {
    {"names", check_text, .list = true},
    {"name", check_text},
    {"action", check_word, .required = true, .words = jx_seccomp_actions},
    {"errnoRet", check_number, .largest = LARGEST_ERRNO},
    {"errno", check_text}, /* Podman's */
    {"args", check_object, .list = true, .keys = argument_keys},
    {"includes", check_object, .keys = condition_keys},
    {"excludes", check_object, .keys = condition_keys},
    {"comment", check_text},
    {NULL},
};

static const Key architecture_keys[] = {
    {"architecture", check_architecture, .required = true},
    {"subArchitectures", check_architecture, .list = true},
    {NULL},
};

static const Key profile_keys[] = {
    {"defaultAction", check_word, .required = true, .words = jx_seccomp_actions},
    {"defaultErrnoRet", check_number, .largest = LARGEST_ERRNO},
    {"defaultErrno", check_text}, /* Podman's */
    {"architectures", check_architecture, .list = true},
    {"archMap", check_object, .list = true, .keys = architecture_keys},
    {"flags", check_text, .list = true},
    {"listenerPath", check_text},
    {"listenerMetadata", check_text},
    {"syscalls", check_rule, .list = true, .keys = rule_keys},
    {NULL},
};
G_STATIC_ASSERT(G_N_ELEMENTS(profile_keys) <= MOST_KEYS && G_N_ELEMENTS(rule_keys) <= MOST_KEYS);

bool jx_profile_check(const JxProfile *profile, GError **error)
{
    const json_t *root = profile->root;
    if (json_is_object(root) && !json_object_size(root))
        return jx_profile_fail(profile, root, error,
                               "the profile is empty and filters nothing; give it a defaultAction, "
                               "or say seccomp=unconfined");
    if (!check_object(profile, &(Key){.keys = profile_keys}, root, error))
        return false;
    const json_t *map = json_object_get(root, "archMap");
    if (json_array_size(map) && json_array_size(json_object_get(root, "architectures")))
        return jx_profile_fail(profile, map, error, "give 'archMap' or 'architectures', not both");
    return true;
}
