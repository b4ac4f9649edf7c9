#include "job/workspace.h"

#include "job/image.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *jx_workspace_landmark(const JxSpec *spec)
{
    g_autoptr(GDir) folder =
        spec->workspace_source ? g_dir_open(spec->workspace_source, 0, NULL) : NULL;
    return folder ? g_strdup(g_dir_read_name(folder)) : NULL;
}

bool jx_workspace_accept_missing(const JxSpec *spec, const char *landmark, GError **error)
{
    g_autofree char *path = g_build_filename(spec->workspace_source, landmark, NULL);
    struct stat status;
    return lstat(path, &status) != 0 ||
           jx_fail(error, JX_ERROR_INVALID,
                   "the engine does not see the files of %s, so the job would get an empty "
                   "workspace; share that path with the engine's machine, or do not mount it",
                   spec->workspace_source);
}

static uint32_t job_uid(const JxSpec *spec, const json_t *image)
{
    const char *user = jx_image_user(image, spec->request);
    size_t length = strcspn(user, ":");
    if (length == strlen("root") && g_str_has_prefix(user, "root"))
        return 0;
    return strspn(user, "0123456789") == length ? strtoul(user, NULL, 10) : JX_UNKNOWN_UID;
}

/* Takes git's count of settings out of the request's variables; the image's is the fallback. */
static unsigned long take_git_count(const json_t *image, json_t *request)
{
    static const char prefix[] = "GIT_CONFIG_COUNT=";
    json_t *lists[] = {jx_json_at(request, "Env"), jx_json_at(image, "Config.Env")};
    for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
        for (size_t i = 0; i < json_array_size(lists[list]); i++) {
            const char *entry = json_string_value(json_array_get(lists[list], i));
            if (!entry || !g_str_has_prefix(entry, prefix))
                continue;
            unsigned long count = strtoul(entry + strlen(prefix), NULL, 10);
            if (list == 0)
                json_array_remove(lists[list], i);
            return count;
        }
    }
    return 0;
}

void jx_workspace_trust(const JxSpec *spec, const json_t *image, json_t *request)
{
    struct stat status;
    if (!spec->workspace_source || stat(spec->workspace_source, &status) != 0 ||
        status.st_uid == job_uid(spec, image))
        return;
    unsigned long count = take_git_count(image, request);
    /* The second form covers checkouts below it, from git 2.46. */
    for (const char *const *suffix = (const char *[]){"", "/*", NULL}; *suffix; suffix++, count++) {
        jx_json_append(request, "Env", json_sprintf("GIT_CONFIG_KEY_%lu=safe.directory", count));
        jx_json_append(
            request, "Env",
            json_sprintf("GIT_CONFIG_VALUE_%lu=%s%s", count, spec->workspace_target, *suffix));
    }
    jx_json_append(request, "Env", json_sprintf("GIT_CONFIG_COUNT=%lu", count));
}

JxOwnership jx_own_ownership(gint64 since)
{
    struct stat namespace = {0};
    stat("/proc/self/ns/user", &namespace);
    return (JxOwnership){namespace.st_ino, since, geteuid(), getegid(), JX_UNKNOWN_UID};
}

bool jx_workspace_ownership(const JxSpec *spec, const json_t *image, JxOwnership *ownership)
{
    *ownership = jx_own_ownership(g_get_real_time() * 1000);
    ownership->job_uid = job_uid(spec, image);
    return spec->workspace_source && geteuid() != 0;
}
