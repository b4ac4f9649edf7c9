#include "target/docker/binds.h"

#include "base/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void add_folder(JxPathMap *binds, const char *source, const char *target)
{
    g_autofree char *real = *source == '/' ? realpath(source, NULL) : NULL;
    if (real && target && g_file_test(real, G_FILE_TEST_IS_DIR))
        jx_path_map_add(binds, target, real);
}

JxPathMap *jx_writable_binds(const json_t *request)
{
    JxPathMap *found = jx_path_map_new();
    const json_t *binds = jx_json_at(request, "HostConfig.Binds");
    for (size_t i = 0; i < json_array_size(binds); i++) {
        const char *bind = json_string_value(json_array_get(binds, i));
        g_auto(GStrv) parts = g_strsplit(bind ? bind : "", ":", 3);
        g_auto(GStrv) options = g_strsplit(g_strv_length(parts) == 3 ? parts[2] : "", ",", 0);
        if (g_strv_length(parts) > 1 && !g_strv_contains((const char *const *)options, "ro"))
            add_folder(found, parts[0], parts[1]);
    }
    const json_t *mounts = jx_json_at(request, "HostConfig.Mounts");
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        const json_t *mount = json_array_get(mounts, i);
        const char *source = jx_json_string(mount, "Source");
        if (source && jx_json_is(mount, "Type", "bind") && !jx_json_true(mount, "ReadOnly"))
            add_folder(found, source, jx_json_string(mount, "Target"));
    }
    return found;
}

char *jx_translate_path(const json_t *own_mounts, const char *path)
{
    if (!own_mounts)
        return g_strdup(path);
    g_autofree char *real = realpath(path, NULL);
    if (!real)
        real = g_canonicalize_filename(path, "/");
    g_autoptr(JxPathMap) map = jx_path_map_new();
    for (size_t i = 0; i < json_array_size(own_mounts); i++) {
        const json_t *mount = json_array_get(own_mounts, i);
        const char *target = jx_json_string(mount, "Destination");
        const char *source = jx_json_string(mount, "Source");
        if (target)
            jx_path_map_add(map, target, source && *source ? source : NULL);
    }
    const JxMapping *mount = jx_path_map_find(map, real);
    return mount && mount->outside ? jx_path_map_outside(map, real) : NULL;
}

/* Whether the nearest thing that exists above `path` is a folder of the caller's. */
static bool is_below_own_folder(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    struct stat status;
    if (stat(parent, &status) == 0)
        return S_ISDIR(status.st_mode) && status.st_uid == geteuid();
    return errno == ENOENT && is_below_own_folder(parent);
}

GStrv jx_missing_sources(const json_t *own_mounts, const json_t *request)
{
    g_autoptr(GStrvBuilder) missing = g_strv_builder_new();
    g_auto(GStrv) binds = jx_json_to_strv(jx_json_at(request, "HostConfig.Binds"));
    for (char **bind = binds; *bind; bind++) {
        const char *rest = strchr(*bind, ':');
        g_autofree char *source = **bind == '/' && rest ? g_strndup(*bind, rest - *bind) : NULL;
        if (!source || access(source, F_OK) == 0 || errno != ENOENT)
            continue;
        g_autofree char *for_engine = jx_translate_path(own_mounts, source);
        if (for_engine && is_below_own_folder(source))
            g_strv_builder_add(missing, source);
    }
    return g_strv_builder_end(missing);
}

/* Whoever mounts one of these means the machine's own, although our container has one too. */
static bool means_the_machine(const char *path)
{
    static const char *const folders[] = {"/dev", "/sys",  "/proc", "/run",     "/etc",
                                          "/lib", "/boot", "/usr",  "/var/run", "/var/log"};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        if (jx_path_within(path, folders[i]))
            return true;
    }
    return g_str_equal(path, "/") || !g_file_test(path, G_FILE_TEST_EXISTS);
}

static char *translate_source(const json_t *own_mounts, const char *path, const char *workspace,
                              GError **error)
{
    char *translated = jx_translate_path(own_mounts, path);
    if (translated)
        return translated;
    if (means_the_machine(path) && g_strcmp0(path, workspace) != 0)
        return g_strdup(path);
    jx_fail(error, JX_ERROR_INVALID,
            "cannot mount %s: it exists only inside the container that jobexec runs in, so the "
            "job would get an empty folder; put it on a volume or a bind mount of that container",
            path);
    return NULL;
}

bool jx_translate_binds(const json_t *own_mounts, json_t *request, const char *workspace,
                        GError **error)
{
    json_t *binds = jx_json_at(request, "HostConfig.Binds");
    for (size_t i = 0; i < json_array_size(binds); i++) {
        const char *bind = json_string_value(json_array_get(binds, i));
        const char *rest = strchr(bind, ':');
        if (*bind != '/' || !rest)
            continue;
        g_autofree char *path = g_strndup(bind, rest - bind);
        g_autofree char *source = translate_source(own_mounts, path, workspace, error);
        if (!source)
            return false;
        json_array_set_new(binds, i, json_sprintf("%s%s", source, rest));
    }
    json_t *mounts = jx_json_at(request, "HostConfig.Mounts");
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        json_t *mount = json_array_get(mounts, i);
        const char *path = jx_json_string(mount, "Source");
        if (!path || g_strcmp0(jx_json_string(mount, "Type"), "bind") != 0)
            continue;
        g_autofree char *source = translate_source(own_mounts, path, workspace, error);
        if (!source)
            return false;
        jx_json_set(mount, "Source", jx_json_text(source));
    }
    return true;
}
