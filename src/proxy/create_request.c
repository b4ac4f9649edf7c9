#include "proxy/create_request.h"

#include "base/files.h"
#include "cards/containers.h"
#include "target/docker/binds.h"
#include "target/docker/labels.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* `value` is an object of the API's, or a list of such. */
static bool respell(json_t *value, const char *keys, GError **error)
{
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (!respell(json_array_get(value, i), keys, error))
            return false;
    }
    g_auto(GStrv) usual = g_strsplit(keys, " ", 0);
    const char *given;
    json_t *item;
    void *next;
    json_object_foreach_safe(value, next, given, item) {
        char **key = usual;
        while (*key && g_ascii_strcasecmp(*key, given) != 0)
            key++;
        if (!*key || g_str_equal(*key, given))
            continue;
        if (json_object_get(value, *key))
            return jx_fail(error, JX_ERROR_INVALID, "the request has both '%s' and '%s'", *key,
                           given);
        json_object_set(value, *key, item);
        json_object_del(value, given);
    }
    return true;
}

bool jx_request_respell_keys(json_t *request, GError **error)
{
    static const char *const objects[][2] = {
        {"HostConfig", "Binds Mounts Devices DeviceRequests DeviceCgroupRules Privileged Runtime "
                       "CapAdd CapDrop GroupAdd IpcMode ShmSize"},
        {"HostConfig.Mounts", "Type Source Target ReadOnly"},
        {"HostConfig.Devices", "PathOnHost PathInContainer CgroupPermissions"},
        {"HostConfig.DeviceRequests", "Driver Count DeviceIDs Capabilities"},
    };
    bool ok = respell(request, "Image Env Labels User WorkingDir HostConfig", error);
    for (size_t i = 0; ok && i < G_N_ELEMENTS(objects); i++)
        ok = respell(jx_json_at(request, objects[i][0]), objects[i][1], error);
    return ok;
}

/* The source of an entry of Binds; NULL for a volume. */
static char *source_of(const json_t *bind)
{
    const char *text = json_string_value(bind);
    const char *end = text && *text == '/' ? strchr(text, ':') : NULL;
    return end ? g_strndup(text, end - text) : NULL;
}

/* GitHub's runner mounts the usual path, wherever its engine is. */
static bool means_engine(const char *source, const char *engine, const char *proxy)
{
    return source && (g_str_equal(source, "/var/run/docker.sock") ||
                      g_str_equal(source, "/run/docker.sock") || jx_is_same_file(source, engine) ||
                      jx_is_same_file(source, proxy));
}

bool jx_request_redirect_socket(json_t *request, const char *engine, const char *proxy)
{
    bool found = false;
    size_t i;
    json_t *binds = jx_json_at(request, "HostConfig.Binds"), *entry;
    json_array_foreach(binds, i, entry) {
        g_autofree char *source = source_of(entry);
        if (means_engine(source, engine, proxy)) {
            found = true;
            json_array_set_new(
                binds, i, json_sprintf("%s%s", proxy, json_string_value(entry) + strlen(source)));
        }
    }
    const json_t *mounts = jx_json_at(request, "HostConfig.Mounts");
    json_array_foreach(mounts, i, entry) {
        if (jx_json_is(entry, "Type", "bind") &&
            means_engine(jx_json_string(entry, "Source"), engine, proxy)) {
            found = true;
            jx_json_set(entry, "Source", json_string(proxy));
        }
    }
    return found;
}

static void make_source(const char *source, uid_t uid, gid_t gid)
{
    g_autofree char *path = g_canonicalize_filename(source, "/");
    struct stat status = {0};
    for (char *end = path; end; end = strchr(end + 1, '/')) {
        char *next = strchr(end + 1, '/');
        g_autofree char *part = next ? g_strndup(path, next - path) : g_strdup(path);
        if (stat(part, &status) != 0 && (errno != ENOENT || status.st_uid != uid ||
                                         mkdir(part, 0755) != 0 || lchown(part, uid, gid) != 0))
            return;
    }
}

void jx_request_make_sources(const json_t *request, uid_t uid, gid_t gid)
{
    size_t i;
    const json_t *binds = jx_json_at(request, "HostConfig.Binds"), *bind;
    json_array_foreach(binds, i, bind) {
        g_autofree char *source = source_of(bind);
        if (source && strlen(source) < PATH_MAX && uid != 0 && (geteuid() == 0 || geteuid() == uid))
            make_source(source, uid, gid);
    }
}

bool jx_request_is_gitlab_helper(const json_t *request)
{
    const char *type = jx_container_label(request, "com.gitlab.gitlab-runner.type");
    return type &&
           g_strv_contains((const char *[]){"predefined", "cache-init", "wait", NULL}, type);
}

void jx_request_remove_cards(json_t *request)
{
    json_t *host = json_object_get(request, "HostConfig");
    for (const JxVendor *const *vendor = jx_vendors; *vendor; vendor++) {
        jx_request_forget_cards(request, *vendor);
        if ((*vendor)->runtime && jx_json_is(host, "Runtime", (*vendor)->runtime))
            json_object_del(host, "Runtime");
    }
    json_object_del(host, "DeviceRequests");
    json_object_set_new(jx_json_ensure_object(request, "Labels"), JX_LABEL_CARDS,
                        json_string(JX_NO_CARDS));
}

static bool has_writable_bind(const json_t *request)
{
    g_autoptr(JxPathMap) binds = jx_writable_binds(request);
    return binds->count > 0;
}

bool jx_request_needs_following(const json_t *request)
{
    g_auto(JxSelection) selection = {0};
    return (!jx_request_is_monitor(request) &&
            jx_selection_of_request(request, false, &selection)) ||
           has_writable_bind(request);
}

json_t *jx_request_of_container(const json_t *inspected)
{
    json_t *request = json_copy(jx_json_at(inspected, "Config"));
    json_object_set(request, "HostConfig", jx_json_at(inspected, "HostConfig"));
    return request;
}

char *jx_container_cards(const json_t *inspected, const json_t *request)
{
    g_auto(JxSelection) selection = {0};
    const char *image = jx_container_label(request, JX_LABEL_IMAGE);
    if (image && jx_json_is(inspected, "Image", image) &&
        jx_selection_decode(jx_container_label(request, JX_LABEL_CARDS), &selection))
        return jx_selection_encode(&selection);
    return !jx_request_is_monitor(request) && jx_selection_of_request(request, true, &selection)
               ? jx_selection_encode(&selection)
               : NULL;
}

bool jx_container_needs_following(const json_t *inspected)
{
    json_auto_t *request = jx_request_of_container(inspected);
    g_autofree char *cards = jx_container_cards(inspected, request);
    return cards || has_writable_bind(request);
}
