#include "workflow/run/choices.h"

#include "base/text.h"
#include "engine/reference.h"
#include "yaml/yaml.h"

#include <fnmatch.h>
#include <string.h>

typedef struct {
    char *label, *platform;
    int rank;
} Mapping;

struct JxChoices {
    GArray *mappings;
    json_t *repositories;
    char *config_folder; /* set while the config file is read */
};

typedef bool (*Adder)(JxChoices *choices, const char *key, const char *value, GError **error);

static bool add_platform(JxChoices *choices, const char *label, const char *platform,
                         GError **error)
{
    /* act's spelling */
    if (g_str_equal(platform, "-self-hosted"))
        platform = JX_PLATFORM_HOST;
    if (!jx_reference_check(platform, error))
        return false;
    Mapping mapping = {g_strdup(label), g_strdup(platform),
                       .rank = (choices->config_folder ? 0 : 2) + !strpbrk(label, "*?[")};
    g_array_append_val(choices->mappings, mapping);
    return true;
}

/* As git tells them apart: a URL has a colon before any slash. */
static bool is_url(const char *place)
{
    return place[strcspn(place, ":/")] == ':';
}

static bool add_repository(JxChoices *choices, const char *name, const char *place, GError **error)
{
    const char *slash = strchr(name, '/');
    if (!slash || slash == name || !slash[1] || strpbrk(slash + 1, "/@"))
        return jx_fail(error, JX_ERROR_INVALID, "'%s' is not OWNER/REPO", name);

    g_autofree char *folder = NULL;
    if (g_str_has_prefix(place, "~/"))
        folder = g_build_filename(g_get_home_dir(), place + 2, NULL);
    else if (!is_url(place))
        folder = g_canonicalize_filename(place, choices->config_folder);
    /* A stale line of the config file matters only to the workflows that use it. */
    if (folder && !choices->config_folder && !g_file_test(folder, G_FILE_TEST_IS_DIR))
        return jx_fail(error, JX_ERROR_INVALID, "there is no folder %s", folder);
    g_autofree char *key = g_ascii_strdown(name, -1);
    json_object_set_new(choices->repositories, key, jx_json_text(folder ? folder : place));
    return true;
}

static bool read_section(JxChoices *choices, const JxYaml *section, Adder add, GError **error)
{
    if (!section || section->kind == JX_YAML_NULL)
        return true;
    if (section->kind != JX_YAML_MAP)
        return jx_fail_at(error, section->at, "expected lines of NAME: VALUE, but found %s",
                          jx_yaml_kind_name(section->kind));
    for (size_t i = 0; i < section->count; i++) {
        const JxYaml *key = section->keys[i];
        const char *value = jx_yaml_text(section->items[i]);
        if (!value || !*value)
            return jx_fail_at(error, key->at, "'%s' needs a string as its value", key->text);
        if (!add(choices, key->text, value, error))
            return jx_prefix_position(error, key->at);
    }
    return true;
}

static bool read_config(JxChoices *choices, GError **error)
{
    static const char *const keys[] = {"platforms", "repositories", NULL};
    static const JxYamlRules rules = {.max_bytes = 1 << 20, .max_nodes = 100000};
    g_autofree char *path = g_build_filename(choices->config_folder, "config.yml", NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    g_autoptr(JxYamlFile) file = jx_yaml_load(path, &rules, error);
    if (!file)
        return false;

    const JxYaml *root = jx_yaml_root(file);
    if (root->kind != JX_YAML_MAP && root->kind != JX_YAML_NULL)
        return jx_fail_at(error, root->at, "expected the keys `platforms` and `repositories`");
    for (size_t i = 0; i < root->count; i++) {
        if (g_strv_contains(keys, root->keys[i]->text))
            continue;
        g_autofree char *suggestion = jx_suggestion(root->keys[i]->text, keys);
        return jx_fail_at(error, root->keys[i]->at,
                          "unknown key '%s': there are `platforms` and `repositories`%s",
                          root->keys[i]->text, suggestion);
    }
    return read_section(choices, jx_yaml_get(root, "platforms"), add_platform, error) &&
           read_section(choices, jx_yaml_get(root, "repositories"), add_repository, error);
}

static bool read_flags(JxChoices *choices, const char *flag, const char *form,
                       const char *const *values, Adder add, GError **error)
{
    for (; *values; values++) {
        /* A label may hold '=', which no image does; a URL may, which no repository does. */
        const char *equals = add == add_platform ? strrchr(*values, '=') : strchr(*values, '=');
        if (!equals || equals == *values || !equals[1])
            return jx_fail(error, JX_ERROR_INVALID, "%s takes %s", flag, form);
        g_autofree char *key = g_strndup(*values, equals - *values);
        if (!add(choices, key, equals + 1, error)) {
            g_prefix_error(error, "%s %s: ", flag, key);
            return false;
        }
    }
    return true;
}

static void mapping_clear(void *data)
{
    Mapping *mapping = data;
    g_free(mapping->label);
    g_free(mapping->platform);
}

JxChoices *jx_choices_load(const char *const *platforms, const char *const *repositories,
                           GError **error)
{
    g_autofree char *folder = g_build_filename(g_get_user_config_dir(), "jobexec", NULL);
    g_autoptr(JxChoices) choices = g_new(JxChoices, 1);
    *choices = (JxChoices){g_array_new(FALSE, FALSE, sizeof(Mapping)), json_object(), folder};
    g_array_set_clear_func(choices->mappings, mapping_clear);
    if (!read_config(choices, error))
        return NULL;
    choices->config_folder = NULL;
    if (!read_flags(choices, "-P", "LABEL=host or LABEL=IMAGE", platforms, add_platform, error) ||
        !read_flags(choices, "--repository", "OWNER/REPO=DIR or OWNER/REPO=URL", repositories,
                    add_repository, error))
        return NULL;
    return g_steal_pointer(&choices);
}

void jx_choices_free(JxChoices *choices)
{
    if (!choices)
        return;
    g_array_unref(choices->mappings);
    json_decref(choices->repositories);
    g_free(choices);
}

const char *jx_choices_platform(const JxChoices *choices, const char *const *labels)
{
    const Mapping *best = NULL;
    for (guint i = 0; i < choices->mappings->len; i++) {
        const Mapping *mapping = &g_array_index(choices->mappings, Mapping, i);
        for (const char *const *label = labels; *label; label++)
            if ((!best || mapping->rank >= best->rank) &&
                fnmatch(mapping->label, *label, FNM_CASEFOLD) == 0)
                best = mapping;
    }
    return best ? best->platform : NULL;
}

const json_t *jx_choices_repositories(const JxChoices *choices)
{
    return choices->repositories;
}
