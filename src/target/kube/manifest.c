#include "target/kube/manifest.h"

#include "base/environment.h"
#include "kube/kube_api.h"
#include "target/kube/pod_spec.h"
#include "target/kube/refusals.h"

#include <string.h>

enum {
    LONGEST_NAME = 63,
    LONGEST_STEM = 40,
    HOUR = 3600,
    DAY = 24 * HOUR,
    START_ALLOWANCE = 300,
};

static gint64 seconds(gint64 milliseconds)
{
    return (milliseconds + 999) / 1000;
}

/* With a grace period of 0, the next pod would get the cards while this pod still runs. */
gint64 jx_manifest_grace(const JxSpec *spec)
{
    return MAX(seconds(spec->stop_timeout_ms), 1);
}

/* Lower-case letters and digits, with one dash for each run of anything else. */
static GString *slug(const char *text, size_t limit)
{
    GString *name = g_string_new(NULL);
    for (bool gap = false; *text && name->len + gap < limit; text++) {
        if (g_ascii_isalnum(*text))
            g_string_append_printf(name, "%s%c", gap ? "-" : "", g_ascii_tolower(*text));
        gap = name->len && !g_ascii_isalnum(*text);
    }
    return name;
}

static char *name_job(const JxSpec *spec, const char *attempt, GError **error)
{
    if (spec->name) {
        g_autoptr(GString) valid = slug(spec->name, LONGEST_NAME);
        if (!g_str_equal(valid->str, spec->name)) {
            jx_refuse_value(error, "name", spec->name,
                            "up to 63 lower-case letters, digits and dashes");
            return NULL;
        }
        if (!spec->retries)
            return g_strdup(spec->name);
    }
    const char *title = spec->name ? spec->name : spec->title;
    g_autoptr(GString) stem = slug(title ? title : "", LONGEST_STEM);
    return g_strconcat(stem->len ? stem->str : "jobexec", "-", attempt, NULL);
}

static char *name_secret(const char *attempt)
{
    return g_strconcat("jobexec-", attempt, NULL);
}

gint64 jx_manifest_deadline(const JxSpec *spec)
{
    if (!spec->timeout_ms)
        return DAY;
    return START_ALLOWANCE + seconds(spec->timeout_ms) + jx_manifest_grace(spec);
}

json_t *jx_manifest_job(const JxSpec *spec, const char *client_id, const char *attempt,
                        GError **error)
{
    if (!jx_check_cluster_options(spec, error))
        return NULL;
    g_autofree char *secret = name_secret(attempt);
    g_autofree char *name = name_job(spec, attempt, error);
    json_t *pod = name ? jx_pod_spec(spec, secret, jx_manifest_grace(spec), error) : NULL;
    if (!pod)
        return NULL;
    json_auto_t *labels =
        json_pack("{ss ss ss* ss*}", JX_LABEL_MANAGER, "jobexec", JX_LABEL_ATTEMPT, attempt,
                  JX_LABEL_CLIENT_ID, client_id, JX_LABEL_RESUME, spec->resume_key);
    json_object_update_missing(labels, json_object_get(spec->request, "Labels"));
    return json_pack("{ss ss s{ss ss* sO} s{si sI si s{s{sO} so}}}", "apiVersion", "batch/v1",
                     "kind", "Job", "metadata", "name", name, "namespace", spec->cluster.namespace,
                     "labels", labels, "spec", "backoffLimit", 0, "activeDeadlineSeconds",
                     (json_int_t)jx_manifest_deadline(spec), "ttlSecondsAfterFinished",
                     spec->resume_key || !spec->remove ? DAY : HOUR, "template", "metadata",
                     "labels", labels, "spec", pod);
}

json_t *jx_manifest_secret(const JxSpec *spec, const json_t *job)
{
    if (!spec->secrets->len)
        return NULL;
    json_t *values = json_object();
    for (guint i = 0; i < spec->secrets->len; i++) {
        const char *entry = spec->secrets->pdata[i];
        g_autofree char *name = jx_variable_name(entry);
        const char *value = entry + strlen(name) + 1;
        g_autofree char *encoded = g_base64_encode((const guchar *)value, strlen(value));
        json_object_set_new(values, name, json_string(encoded));
    }
    g_autofree char *name = name_secret(jx_kube_label(job, JX_LABEL_ATTEMPT));
    json_t *owner =
        json_pack("{ss ss sO* sO*}", "apiVersion", "batch/v1", "kind", "Job", "name",
                  jx_json_at(job, "metadata.name"), "uid", jx_json_at(job, "metadata.uid"));
    return json_pack("{ss ss s{ss sO s[o]} sb so}", "apiVersion", "v1", "kind", "Secret",
                     "metadata", "name", name, "labels", jx_json_at(job, "metadata.labels"),
                     "ownerReferences", owner, "immutable", true, "data", values);
}
