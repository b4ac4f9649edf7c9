#include "target/kube/manifest.h"

#include "kube/kube_api.h"
#include "session/protocol.h"
#include "session/resumable.h"
#include "session/supervisor.h"
#include "spec/pod_template.h"
#include "target/kube/pod_outputs.h"
#include "target/kube/pod_spec.h"
#include "target/kube/refusals.h"

#include <string.h>

enum {
    LONGEST_NAME = 63,
    LONGEST_STEM = 40,
    HOUR = 3600,
    DAY = 24 * HOUR,
    WEEK = 7 * DAY,
    START_ALLOWANCE = 300,
};

#define OWNED_PREFIX "jobexec-"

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

/* A Job's deadline counts while its pod waits, and nobody moves it on for a job that runs on for
 * --resume. So that job's time-out is its pod's deadline, which counts from the start on a node. */
bool jx_manifest_job_has_time_limit(const JxSpec *spec)
{
    return spec->timeout_ms && !spec->resume_key;
}

static gint64 time_limit(const JxSpec *spec)
{
    return START_ALLOWANCE + seconds(spec->timeout_ms) + jx_manifest_grace(spec);
}

gint64 jx_manifest_deadline(const JxSpec *spec)
{
    if (jx_manifest_job_has_time_limit(spec))
        return time_limit(spec);
    return spec->timeout_ms ? (WEEK + time_limit(spec)) : DAY;
}

JxPodLife jx_manifest_life(const json_t *job)
{
    JxPodLife life = JX_POD_COLLECTED;
    while (life && g_strcmp0(jx_kube_label(job, JX_LABEL_LIFE), jx_pod_life_name(life)) != 0)
        life--;
    return life;
}

json_t *jx_manifest_job(const JxPodPlan *plan, const char *client_id, const char *attempt,
                        GError **error)
{
    const JxSpec *spec = plan->spec;
    if (!jx_check_cluster_options(spec, error))
        return NULL;
    g_autofree char *name = name_job(spec, attempt, error);
    g_autofree char *owned = g_strconcat(OWNED_PREFIX, attempt, NULL);
    json_t *pod =
        name ? jx_pod_spec(plan, &(JxPodNames){name, owned}, jx_manifest_grace(spec), error) : NULL;
    if (!pod)
        return NULL;
    if (spec->timeout_ms && spec->resume_key && plan->life == JX_POD_PLAIN)
        jx_json_set(pod, "activeDeadlineSeconds", json_integer(time_limit(spec)));
    g_autofree char *resume_label = jx_resume_label(spec);
    json_auto_t *labels =
        json_pack("{ss ss ss* ss* ss*}", JX_LABEL_MANAGER, "jobexec", JX_LABEL_ATTEMPT, attempt,
                  JX_LABEL_CLIENT_ID, client_id, JX_LABEL_RESUME, resume_label, JX_LABEL_LIFE,
                  jx_pod_life_name(plan->life));
    json_object_update_missing(labels, json_object_get(spec->request, "Labels"));
    json_t *template =
        json_pack("{s{so} so}", "metadata", "labels", json_copy(labels), "spec", pod);
    jx_merge_pod_template(spec, template);
    /* A queue, such as Kueue's, looks for its label on the Job. */
    json_object_update_missing(labels, jx_json_at(template, "metadata.labels"));
    json_t *job = json_pack("{ss ss s{ss ss* sO} s{si sI si so}}", "apiVersion", "batch/v1", "kind",
                            "Job", "metadata", "name", name, "namespace", spec->cluster.namespace,
                            "labels", labels, "spec", "backoffLimit", 0, "activeDeadlineSeconds",
                            (json_int_t)jx_manifest_deadline(spec), "ttlSecondsAfterFinished",
                            spec->resume_key || !spec->remove ? DAY : HOUR, "template", template);
    if (spec->cluster.nodes) {
        jx_json_set(job, "spec.completionMode", json_string("Indexed"));
        jx_json_set(job, "spec.completions", json_integer(spec->cluster.nodes));
        jx_json_set(job, "spec.parallelism", json_integer(spec->cluster.nodes));
    }
    return job;
}

static json_t *owned_object(const json_t *job, const char *kind, const char *suffix)
{
    json_t *owner =
        json_pack("{ss ss sO* sO*}", "apiVersion", "batch/v1", "kind", "Job", "name",
                  jx_json_at(job, "metadata.name"), "uid", jx_json_at(job, "metadata.uid"));
    return json_pack(
        "{ss ss s{so sO s[o]}}", "apiVersion", "v1", "kind", kind, "metadata", "name",
        json_sprintf(OWNED_PREFIX "%s%s", jx_kube_label(job, JX_LABEL_ATTEMPT), suffix), "labels",
        jx_json_at(job, "metadata.labels"), "ownerReferences", owner);
}

static void add_value(json_t *secret, const char *key, const void *bytes, size_t length)
{
    g_autofree char *encoded = g_base64_encode(bytes, length);
    jx_json_set(secret, "immutable", json_true());
    json_object_set_new(jx_json_ensure_object(secret, "data"), key, json_string_nocheck(encoded));
}

json_t *jx_manifest_program(const JxPodPlan *plan, const json_t *job)
{
    if (plan->life == JX_POD_PLAIN)
        return NULL;
    json_t *secret = owned_object(job, "Secret", JX_PROGRAM_SUFFIX);
    g_autoptr(GBytes) program = jx_supervisor_program();
    add_value(secret, JX_SUPERVISOR_NAME, g_bytes_get_data(program, NULL),
              g_bytes_get_size(program));
    if (plan->life != JX_POD_ATTENDED) {
        g_autoptr(GBytes) pad = jx_outputs_pad(plan->spec, jx_kube_label(job, JX_LABEL_ATTEMPT));
        add_value(secret, JX_POD_PAD_NAME, g_bytes_get_data(pad, NULL), g_bytes_get_size(pad));
    }
    return secret;
}

static void add_secrets(json_t *secret, const JxSpec *spec, guint container)
{
    for (guint i = 0; i < spec->secrets->len; i++) {
        const char *entry = spec->secrets->pdata[i], *value = strchr(entry, '=') + 1;
        g_autofree char *key = jx_secret_key(container, entry);
        add_value(secret, key, value, strlen(value));
    }
}

json_t *jx_manifest_secret(const JxPodPlan *plan, const json_t *job)
{
    json_auto_t *secret = owned_object(job, "Secret", "");
    if (jx_pod_starts_alone(plan))
        add_secrets(secret, plan->spec, 0);
    for (guint i = 0; plan->services && i < plan->services->len; i++)
        add_secrets(secret, plan->services->pdata[i], i + 1);
    return json_object_get(secret, "data") ? json_incref(secret) : NULL;
}

json_t *jx_manifest_service(const JxPodPlan *plan, const json_t *job)
{
    if (!plan->spec->cluster.nodes)
        return NULL;
    json_t *service = owned_object(job, "Service", "");
    jx_json_set(service, "spec",
                json_pack("{ss sb s{ss}}", "clusterIP", "None", "publishNotReadyAddresses", true,
                          "selector", JX_LABEL_ATTEMPT, jx_kube_label(job, JX_LABEL_ATTEMPT)));
    return service;
}
