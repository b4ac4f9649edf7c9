#include "workflow/run/user_config.h"

#include "base/image_reference.h"
#include "base/text.h"
#include "cards/accel.h"
#include "yaml/yaml.h"

#include <fnmatch.h>
#include <string.h>

typedef struct {
    char *label, *value;
    int rank;
} Mapping;

struct JxUserConfig {
    GArray *platforms, *accelerators; /* of Mapping */
    json_t *repositories;
    char *file_folder; /* set while the config file is read */
};

typedef bool (*Adder)(JxUserConfig *config, const char *key, const char *value, GError **error);

static bool add_mapping(const JxUserConfig *config, GArray *mappings, const char *label,
                        const char *value)
{
    Mapping mapping = {g_strdup(label), g_strdup(value),
                       .rank = (config->file_folder ? 0 : 2) + !strpbrk(label, "*?[")};
    g_array_append_val(mappings, mapping);
    return true;
}

static bool add_accel(JxUserConfig *config, const char *label, const char *accel, GError **error)
{
    return jx_accel_parse(accel, &(JxAccel){0}, error) &&
           add_mapping(config, config->accelerators, label, accel);
}

static bool add_platform(JxUserConfig *config, const char *label, const char *platform,
                         GError **error)
{
    /* act's spelling */
    if (g_str_equal(platform, "-self-hosted"))
        platform = JX_PLATFORM_HOST;
    return jx_reference_check(platform, error) &&
           add_mapping(config, config->platforms, label, platform);
}

/* As git tells them apart: a URL has a colon before any slash. */
static bool is_url(const char *location)
{
    return location[strcspn(location, ":/")] == ':';
}

static bool add_repository(JxUserConfig *config, const char *name, const char *location,
                           GError **error)
{
    const char *slash = strchr(name, '/');
    if (!slash || slash == name || !slash[1] || strpbrk(slash + 1, "/@"))
        return jx_fail(error, JX_ERROR_INVALID, "'%s' is not OWNER/REPO", name);

    g_autofree char *folder = NULL;
    if (g_str_has_prefix(location, "~/"))
        folder = g_build_filename(g_get_home_dir(), location + 2, NULL);
    else if (!is_url(location))
        folder = g_canonicalize_filename(location, config->file_folder);
    /* A stale line of the config file matters only to the workflows that use it. */
    if (folder && !config->file_folder && !g_file_test(folder, G_FILE_TEST_IS_DIR))
        return jx_fail(error, JX_ERROR_INVALID, "there is no folder %s", folder);
    g_autofree char *key = g_ascii_strdown(name, -1);
    json_object_set_new(config->repositories, key, jx_json_text(folder ? folder : location));
    return true;
}

static bool read_section(JxUserConfig *config, const JxYaml *section, Adder add, GError **error)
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
        if (!add(config, key->text, value, error))
            return jx_prefix_position(error, key->at);
    }
    return true;
}

static bool read_file(JxUserConfig *config, GError **error)
{
    static const char *const keys[] = {"platforms", "accelerators", "repositories", NULL};
    static const JxYamlRules rules = {.max_bytes = 1 << 20, .max_nodes = 100000};
    g_autofree char *path = g_build_filename(config->file_folder, "config.yml", NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    g_autoptr(JxYamlFile) file = jx_yaml_load(path, &rules, error);
    if (!file)
        return false;

    const JxYaml *root = jx_yaml_root(file);
    if (root->kind != JX_YAML_MAP && root->kind != JX_YAML_NULL)
        return jx_fail_at(error, root->at,
                          "expected the keys `platforms`, `accelerators` and `repositories`");
    for (size_t i = 0; i < root->count; i++) {
        if (g_strv_contains(keys, root->keys[i]->text))
            continue;
        g_autofree char *suggestion = jx_suggestion(root->keys[i]->text, keys);
        return jx_fail_at(
            error, root->keys[i]->at,
            "unknown key '%s': there are `platforms`, `accelerators` and `repositories`%s",
            root->keys[i]->text, suggestion);
    }
    return read_section(config, jx_yaml_get(root, "platforms"), add_platform, error) &&
           read_section(config, jx_yaml_get(root, "accelerators"), add_accel, error) &&
           read_section(config, jx_yaml_get(root, "repositories"), add_repository, error);
}

static bool read_flags(JxUserConfig *config, const char *flag, const char *form,
                       const char *const *values, Adder add, GError **error)
{
    for (; *values; values++) {
        /* A label may hold '=', which no image or vendor does; a URL may, which no repository does.
         */
        const char *equals = add == add_repository ? strchr(*values, '=') : strrchr(*values, '=');
        if (!equals || equals == *values || !equals[1])
            return jx_fail(error, JX_ERROR_INVALID, "%s takes %s", flag, form);
        g_autofree char *key = g_strndup(*values, equals - *values);
        if (!add(config, key, equals + 1, error)) {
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
    g_free(mapping->value);
}

static GArray *mappings_new(void)
{
    GArray *mappings = g_array_new(FALSE, FALSE, sizeof(Mapping));
    g_array_set_clear_func(mappings, mapping_clear);
    return mappings;
}

JxUserConfig *jx_user_config_load(const char *const *platforms, const char *const *accelerators,
                                  const char *const *repositories, GError **error)
{
    g_autofree char *folder = g_build_filename(g_get_user_config_dir(), "jobexec", NULL);
    g_autoptr(JxUserConfig) config = g_new(JxUserConfig, 1);
    *config = (JxUserConfig){mappings_new(), mappings_new(), json_object(), folder};
    if (!read_file(config, error))
        return NULL;
    config->file_folder = NULL;
    if (!read_flags(config, "-P", "LABEL=host or LABEL=IMAGE", platforms, add_platform, error) ||
        !read_flags(config, "-A", "LABEL=VENDOR:N", accelerators, add_accel, error) ||
        !read_flags(config, "--repository", "OWNER/REPO=DIR or OWNER/REPO=URL", repositories,
                    add_repository, error))
        return NULL;
    return g_steal_pointer(&config);
}

void jx_user_config_free(JxUserConfig *config)
{
    if (!config)
        return;
    g_array_unref(config->platforms);
    g_array_unref(config->accelerators);
    json_decref(config->repositories);
    g_free(config);
}

static const char *look_up(const GArray *mappings, const char *const *labels)
{
    const Mapping *best = NULL;
    for (guint i = 0; i < mappings->len; i++) {
        const Mapping *mapping = &g_array_index(mappings, Mapping, i);
        for (const char *const *label = labels; *label; label++)
            if ((!best || mapping->rank >= best->rank) &&
                fnmatch(mapping->label, *label, FNM_CASEFOLD) == 0)
                best = mapping;
    }
    return best ? best->value : NULL;
}

const char *jx_user_config_platform(const JxUserConfig *config, const char *const *labels)
{
    return look_up(config->platforms, labels);
}

const char *jx_user_config_accel(const JxUserConfig *config, const char *const *labels)
{
    return look_up(config->accelerators, labels);
}

const json_t *jx_user_config_repositories(const JxUserConfig *config)
{
    return config->repositories;
}
