#include "job/supervised_request.h"

#include "job/image.h"

bool jx_supervised_suits(const JxPrepared *prepared)
{
    return jx_image_is_native(prepared->image) || prepared->spec->secrets->len;
}

bool jx_supervised_is_kept(const JxSpec *spec, JxPurpose purpose)
{
    return purpose == JX_FOR_A_JOB && !spec->remove;
}

bool jx_supervised_is_noticeable(const JxSpec *spec)
{
    static const char *const options[] = {"name", "cidfile", "label", "publish", "volumes-from"};
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        if (jx_spec_given(spec, options[i]))
            return true;
    }
    const json_t *binds = jx_json_at(spec->request, "HostConfig.Binds");
    for (size_t i = 0; i < json_array_size(binds); i++) {
        if (*json_string_value(json_array_get(binds, i)) != '/')
            return true;
    }
    const json_t *mounts = jx_json_at(spec->request, "HostConfig.Mounts");
    for (size_t i = 0; i < json_array_size(mounts); i++) {
        if (g_strcmp0(jx_json_string(json_array_get(mounts, i), "Type"), "volume") == 0)
            return true;
    }
    const char *network = jx_json_string(spec->request, "HostConfig.NetworkMode");
    return jx_json_true(spec->request, "HostConfig.PublishAllPorts") ||
           (network &&
            !g_strv_contains((const char *[]){"default", "bridge", "host", "none", NULL}, network));
}

json_t *jx_supervised_request(const JxPrepared *prepared, JxPurpose purpose, const char *source)
{
    /* The command is there for `docker ps` to show, unless it might hold a secret. */
    bool shows = purpose == JX_FOR_A_JOB && !prepared->spec->secrets->len;
    g_auto(GStrv) command = shows ? jx_image_command(prepared->image, prepared->request) : NULL;
    json_t *request = json_deep_copy(prepared->request);
    jx_json_set(request, "Entrypoint",
                json_pack("[ss]", JX_SUPERVISOR_FOLDER "/" JX_SUPERVISOR_NAME,
                          source ? JX_MODE_SOCKET : JX_MODE_STDIO));
    jx_json_set(request, "Cmd", jx_json_from_strv((const char *const *)command));
    jx_json_set(request, "Tty", json_false());
    for (const char *const *key = (const char *[]){"OpenStdin", "AttachStdin", "StdinOnce", NULL};
         *key; key++)
        jx_json_set(request, *key, json_boolean(!source));
    jx_json_set(request, "HostConfig.Init", json_false());
    jx_json_set(request, "HostConfig.AutoRemove",
                json_boolean(!jx_supervised_is_kept(prepared->spec, purpose)));
    jx_json_set(request, "HostConfig.LogConfig", json_pack("{ss}", "Type", "none"));
    /* A volume, because the archive endpoint refuses a read-only root. */
    json_t *mount = source ? json_pack("{ss so sb}", "Type", "bind", "Source", jx_json_text(source),
                                       "ReadOnly", true)
                           : json_pack("{ss}", "Type", "volume");
    jx_json_set(mount, "Target", json_string(JX_SUPERVISOR_FOLDER));
    jx_json_append(request, "HostConfig.Mounts", mount);
    return request;
}
