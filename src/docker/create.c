/* Creates a container. Engines silently ignore fields that they do not know, and a job that runs
 * without its cards or its limits is worse than one that is refused. */
#include "docker/engine.h"

#include "base/files.h"
#include "base/request.h"
#include "base/scratch.h"
#include "base/tree.h"

#include <string.h>

#define NVIDIA_CDI "nvidia.com/gpu="

enum {
    CDI_COUNT_LIMIT = 1024, /* more than any machine has, so Podman still refuses such a count */
    PLATFORM_API = 41,
    PODMAN_WITH_CDI = 504,
};

typedef struct {
    const char *path;
    int api;
    const char *option;
} NewField;

static const NewField request_fields[] = {
    {"HostConfig.CgroupnsMode", 41, "--cgroupns"},
    {"HostConfig.Annotations", 43, "--annotation"},
    {"Healthcheck.StartInterval", 44, "--health-start-interval"},
    {0},
};

static const NewField mount_fields[] = {
    {"BindOptions.CreateMountpoint", 42, "--mount bind-create-src"},
    {"BindOptions.ReadOnlyNonRecursive", 44, "--mount bind-recursive=writable"},
    {"BindOptions.ReadOnlyForceRecursive", 44, "--mount bind-recursive=readonly"},
    {"VolumeOptions.Subpath", 45, "--mount volume-subpath"},
    {"ImageOptions", 48, "--mount image-subpath"},
    {0},
};

typedef struct {
    JxCall **slot;
    JxEngine *engine;
    json_t *request;
    char *name, *platform;
    char *profile_folder; /* or NULL */
    JxReplied done;
    void *data;
} Creation;

static bool is_set(const json_t *value)
{
    return json_is_true(value) || json_integer_value(value) || json_string_length(value) ||
           json_object_size(value);
}

static bool needs_api(const JxEngine *engine, int api, const char *option, GError **error)
{
    return jx_engine_api(engine) >= api ||
           jx_fail(error, JX_ERROR_INVALID,
                   "%s needs Engine API 1.%d, and this engine (API 1.%d) would ignore it; leave it "
                   "out, or upgrade the engine",
                   option, api, jx_engine_api(engine));
}

static bool check_fields(const JxEngine *engine, const json_t *object, const NewField *fields,
                         GError **error)
{
    for (const NewField *field = fields; field->path; field++) {
        if (is_set(jx_json_at(object, field->path)) &&
            !needs_api(engine, field->api, field->option, error))
            return false;
    }
    return true;
}

static bool check_version(const Creation *creation, GError **error)
{
    const JxEngine *engine = creation->engine;
    const json_t *mounts = jx_json_at(creation->request, "HostConfig.Mounts");
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        if (!check_fields(engine, json_array_get(mounts, i), mount_fields, error))
            return false;
    }
    return check_fields(engine, creation->request, request_fields, error) &&
           (!creation->platform || needs_api(engine, PLATFORM_API, "--platform", error));
}

static const char *runtime_of(const Creation *creation)
{
    const char *runtime = jx_json_string(creation->request, "HostConfig.Runtime");
    return runtime && *runtime ? runtime : NULL;
}

/* Podman's service ignores a GPU request. Its own --gpus means NVIDIA's CDI devices, which
 * nvidia-ctk names by index and by UUID. */
static bool request_through_cdi(json_t *entry, GError **error)
{
    const char *driver = jx_json_string(entry, "Driver");
    if (g_strcmp0(driver, "cdi") == 0)
        return true;
    if ((driver && *driver && !g_str_equal(driver, "nvidia")) ||
        json_object_size(json_object_get(entry, "Options")))
        return jx_fail(error, JX_ERROR_INVALID,
                       "Podman's service would ignore the driver or the options in --gpus; use a "
                       "CDI name such as --device nvidia.com/gpu=all");
    json_t *names = json_array();
    gint64 count = jx_json_integer(entry, "Count");
    if (count < 0)
        json_array_append_new(names, json_string(NVIDIA_CDI "all"));
    for (int i = 0; i < MIN(count, CDI_COUNT_LIMIT); i++)
        json_array_append_new(names, json_sprintf(NVIDIA_CDI "%d", i));
    g_auto(GStrv) ids = jx_json_to_strv(json_object_get(entry, "DeviceIDs"));
    for (char **id = ids; *id; id++)
        json_array_append_new(names, json_sprintf("%s%s", strchr(*id, '=') ? "" : NVIDIA_CDI, *id));
    json_object_clear(entry);
    jx_json_set(entry, "Driver", json_string("cdi"));
    jx_json_set(entry, "DeviceIDs", names);
    return true;
}

/* `info` is the reply to /info, which is needed only if the request names a runtime. */
static bool adapt_to_podman(const Creation *creation, const json_t *info, GError **error)
{
    const JxEngine *engine = creation->engine;
    const char *runtime = runtime_of(creation);
    if (runtime && g_strcmp0(runtime, jx_json_string(info, "DefaultRuntime")) != 0)
        return jx_fail(error, JX_ERROR_INVALID,
                       "Podman's service would ignore the runtime '%s'; start the service with "
                       "'podman --runtime %s system service', or pass the cards with --device",
                       runtime, runtime);

    /* Podman's service would give the container no grace period. */
    if (!json_is_integer(jx_json_at(creation->request, "StopTimeout")))
        jx_json_set(creation->request, "StopTimeout", json_integer(JX_DEFAULT_GRACE_S));

    const json_t *requests = jx_json_at(creation->request, "HostConfig.DeviceRequests");
    for (size_t i = 0; i < json_array_size(requests); i++) {
        if (jx_engine_podman_version(engine) < PODMAN_WITH_CDI)
            return jx_fail(error, JX_ERROR_INVALID,
                           "Podman's service would ignore the request for cards (--accel nvidia, "
                           "--gpus or a CDI name in --device); upgrade to Podman 5.4, or name the "
                           "device nodes");
        if (!request_through_cdi(json_array_get(requests, i), error))
            return false;
    }
    return true;
}

/* Podman takes a seccomp profile as the path of a file, which it reads during the create call. */
static bool move_profile_to_file(Creation *creation, GError **error)
{
    json_t *options = jx_json_at(creation->request, "HostConfig.SecurityOpt");
    for (size_t i = 0; i < json_array_size(options); i++) {
        const char *option = json_string_value(json_array_get(options, i));
        if (!option || !g_str_has_prefix(option, "seccomp={"))
            continue;
        if (!jx_engine_socket(creation->engine))
            return jx_fail(error, JX_ERROR_INVALID,
                           "a remote Podman service cannot be sent a seccomp profile");
        if (!creation->profile_folder)
            creation->profile_folder = jx_scratch_folder("seccomp", error);
        if (!creation->profile_folder)
            return false;
        g_autofree char *path = g_build_filename(creation->profile_folder, "profile.json", NULL);
        const char *profile = strchr(option, '{');
        if (!jx_replace_file(path, profile, strlen(profile), error))
            return false;
        json_array_set_new(options, i, json_sprintf("seccomp=%s", path));
    }
    return true;
}

void jx_engine_add_proxies(const JxEngine *engine, json_t *request)
{
    static const struct {
        const char *key, *upper, *lower;
    } variables[] = {
        {"httpProxy", "HTTP_PROXY", "http_proxy"}, {"httpsProxy", "HTTPS_PROXY", "https_proxy"},
        {"ftpProxy", "FTP_PROXY", "ftp_proxy"},    {"noProxy", "NO_PROXY", "no_proxy"},
        {"allProxy", "ALL_PROXY", "all_proxy"},
    };
    const json_t *by_host = json_object_get(jx_engine_endpoint(engine)->config, "proxies");
    const json_t *proxies = json_object_get(by_host, jx_engine_host(engine));
    if (!proxies)
        proxies = json_object_get(by_host, "default");
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        const char *value = jx_json_string(proxies, variables[i].key);
        if (value && *value) {
            jx_request_default_variable(request, variables[i].upper, value);
            jx_request_default_variable(request, variables[i].lower, value);
        }
    }
}

static void creation_free(void *data)
{
    Creation *creation = data;
    if (creation->profile_folder)
        jx_remove_tree(creation->profile_folder, NULL);
    g_free(creation->profile_folder);
    json_decref(creation->request);
    g_free(creation->name);
    g_free(creation->platform);
    g_free(creation);
}

static void finish(Creation *creation, const JxReply *reply)
{
    creation->done(reply, creation->data);
    creation_free(creation);
}

/* Answers with our own error in place of the last reply. */
static void refuse(Creation *creation, const JxReply *last, const GError *error)
{
    finish(creation,
           &(JxReply){.error = error, .status = 400, .body = last->body, .headers = last->headers});
}

static void list_runtimes(const JxReply *reply, void *data)
{
    Creation *creation = data;
    g_autoptr(GString) names = g_string_new(NULL);
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach(jx_json_at(reply->json, "Runtimes"), name, unused)
        g_string_append_printf(names, "%s%s", names->len ? ", " : " (it has ", name);
    g_autoptr(GError) error = NULL;
    jx_fail(&error, JX_ERROR_INVALID,
            "unknown runtime '%s' on this engine%s%s; install it, add it to \"runtimes\" in "
            "/etc/docker/daemon.json and restart the engine",
            runtime_of(creation), names->str, names->len ? ")" : "");
    refuse(creation, reply, error);
}

#define STEP(callback) (&(JxCallEvents){.done = (callback), .dropped = creation_free})

static void on_created(const JxReply *reply, void *data)
{
    Creation *creation = data;
    const char *message = reply->error ? reply->error->message : "";
    if (runtime_of(creation) && strcasestr(message, "unknown") && strcasestr(message, "runtime"))
        jx_engine_ask_info(creation->slot, creation->engine, 0, STEP(list_runtimes), creation);
    else
        finish(creation, reply);
}

static void check_and_send(const JxReply *reply, void *data)
{
    Creation *creation = data;
    if (reply->error) {
        finish(creation, reply);
        return;
    }
    g_autoptr(GError) error = NULL;
    if (!check_version(creation, &error) || (jx_engine_is_podman(creation->engine) &&
                                             (!adapt_to_podman(creation, reply->json, &error) ||
                                              !move_profile_to_file(creation, &error)))) {
        refuse(creation, reply, error);
        return;
    }
    g_autoptr(GString) path = g_string_new("/containers/create");
    jx_url_add_query(path, "name", creation->name);
    jx_url_add_query(path, "platform", creation->platform);
    JxRequest request = {.method = "POST", .path = path->str, .json = creation->request};
    jx_engine_stream(creation->slot, creation->engine, &request, STEP(on_created), creation);
}

static void on_ready(const JxReply *reply, void *data)
{
    Creation *creation = data;
    if (jx_engine_is_podman(creation->engine) && runtime_of(creation))
        jx_engine_ask_info(creation->slot, creation->engine, 0, STEP(check_and_send), creation);
    else
        check_and_send(reply, creation);
}

void jx_engine_create(JxCall **slot, JxEngine *engine, const json_t *request, const char *name,
                      const char *platform, JxReplied done, void *data)
{
    Creation *creation = g_new(Creation, 1);
    *creation = (Creation){
        .slot = slot,
        .engine = engine,
        .request = json_deep_copy(request),
        .name = g_strdup(name),
        .platform = g_strdup(platform),
        .done = done,
        .data = data,
    };
    jx_engine_add_proxies(engine, creation->request);
    jx_http_answer(slot, jx_engine_http(engine), NULL, STEP(on_ready), creation);
}
