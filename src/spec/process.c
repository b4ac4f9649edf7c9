/* Options for the image, the job's process and the life of its container. */
#include "spec/process.h"

#include "base/image_reference.h"
#include "base/units.h"
#include "spec/values.h"

#include <string.h>

enum {
    MOST_RETRIES = 1000
};

bool jx_spec_name_image(JxSpec *spec, const char *image, GError **error)
{
    if (!jx_reference_check(image, error))
        return false;
    g_free(spec->image);
    spec->image = g_strdup(image);
    return true;
}

JX_SETTER(jx_set_image)
{
    spec->job_form = true;
    return jx_spec_name_image(spec, value, error);
}

JX_SETTER(jx_set_name)
{
    const char *name = value + (*value == '/');
    const char *allowed = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-";
    if (*value && !(g_ascii_isalnum(name[0]) && name[1] && !name[strspn(name, allowed)]))
        return jx_invalid(error, value,
                          "a container's name: use two or more letters, digits, '_', '.' or '-', "
                          "and start with a letter or digit");
    return jx_keep_text(spec, option, name, error);
}

JX_SETTER(jx_set_pull)
{
    if (*value && !jx_is_one_of(value, option->flag.value))
        return jx_invalid(error, value, "missing, always or never");
    spec->pull = JX_PULL_MISSING;
    if (g_str_equal(value, "always"))
        spec->pull = JX_PULL_ALWAYS;
    if (g_str_equal(value, "never"))
        spec->pull = JX_PULL_NEVER;
    return true;
}

JX_SETTER(jx_set_retries)
{
    gint64 count;
    if (!jx_read_integer(value, 0, MOST_RETRIES, &count, error))
        return false;
    spec->retries = (unsigned)count;
    return true;
}

JX_SETTER(jx_set_entrypoint)
{
    json_object_set_new(spec->request, "Entrypoint", json_pack("[s]", value));
    return true;
}

JX_SETTER(jx_set_restart)
{
    g_autofree char *name = g_strdup(*value ? value : "no");
    const char *limit = jx_cut(name, ':');
    gint64 count = 0;
    if (!jx_is_one_of(name, limit ? "on-failure" : "no|always|unless-stopped|on-failure"))
        return jx_invalid(error, value, option->flag.help);
    if (limit && !jx_read_integer(limit, 0, G_MAXINT32, &count, error))
        return false;
    jx_json_set(spec->request, "HostConfig.RestartPolicy",
                json_pack("{sssi}", "Name", name, "MaximumRetryCount", (int)count));
    return true;
}

JX_SETTER(jx_set_stop_signal)
{
    if (*value && !jx_parse_signal(value))
        return jx_invalid(error, value, "a signal, such as TERM or 15");
    return jx_set_text(spec, option, value, error);
}

JX_SETTER(jx_set_stop_timeout)
{
    bool endless = g_str_equal(value, "-1");
    gint64 nanoseconds = 0;
    if (!endless && !jx_parse_duration(value, &nanoseconds, error))
        return false;
    spec->stop_timeout_ms = endless ? G_MAXINT32 : MIN(nanoseconds / 1000000, G_MAXINT32);
    json_object_set_new(spec->request, "StopTimeout",
                        json_integer(endless ? -1 : (spec->stop_timeout_ms + 999) / 1000));
    return true;
}

JX_SETTER(jx_set_health_command)
{
    jx_json_set(spec->request, "Healthcheck.Test",
                *value ? json_pack("[ss]", "CMD-SHELL", value) : json_array());
    return true;
}

JX_SETTER(jx_set_cluster)
{
    g_free(spec->cluster.context);
    spec->cluster.context = g_strdup(value);
    return true;
}
