#include "target/kube/deadline.h"

#include "base/loop.h"
#include "base/units.h"
#include "target/kube/manifest.h"

enum {
    WAITING_RENEWAL_MS = 60 * 1000,
    RUNNING_RENEWAL_MS = 3600 * 1000,
};

struct JxDeadline {
    const JxNamespace *namespace;
    char *job_name;
    const JxSpec *spec;
    const JxObserver *observer;
    void *data;
    gint64 created; /* in the loop's time */
    JxSource *timer;
    JxKubeCall *call;
};

static void on_renewed(const JxReply *reply, void *data)
{
    JxDeadline *deadline = data;
    if (reply->status != 403)
        return;
    jx_source_clear(&deadline->timer);
    g_autofree char *text = g_strdup_printf(
        "the cluster may end this job at its Job's deadline, which cannot be moved: %s",
        reply->error->message);
    deadline->observer->notice(text, deadline->data);
}

static void renew(void *data);

static void schedule_renewal(JxDeadline *deadline)
{
    jx_after(&deadline->timer,
             jx_manifest_job_has_time_limit(deadline->spec) ? WAITING_RENEWAL_MS
                                                            : RUNNING_RENEWAL_MS,
             renew, deadline);
}

static void renew(void *data)
{
    JxDeadline *deadline = data;
    json_int_t seconds =
        ((jx_now() - deadline->created) / 1000) + jx_manifest_deadline(deadline->spec);
    json_auto_t *patch = json_pack("{s{sI}}", "spec", "activeDeadlineSeconds", seconds);
    jx_kube_patch_job(&deadline->call, deadline->namespace, deadline->job_name, patch, on_renewed,
                      deadline);
    schedule_renewal(deadline);
}

static gint64 age_ms(const json_t *job)
{
    gint64 created = jx_parse_instant(jx_json_string(job, "metadata.creationTimestamp"));
    return created ? MAX((g_get_real_time() / 1000) - created, 0) : 0;
}

JxDeadline *jx_deadline_new(const JxNamespace *namespace, const JxSpec *spec, const json_t *job,
                            bool resumed, const JxObserver *observer, void *data)
{
    JxDeadline *deadline = g_new(JxDeadline, 1);
    *deadline = (JxDeadline){
        .namespace = namespace,
        .job_name = g_strdup(jx_json_string(job, "metadata.name")),
        .spec = spec,
        .observer = observer,
        .data = data,
        .created = jx_now() - (resumed ? age_ms(job) : 0),
    };
    if (resumed)
        renew(deadline);
    else
        schedule_renewal(deadline);
    return deadline;
}

void jx_deadline_free(JxDeadline *deadline)
{
    if (!deadline)
        return;
    jx_source_clear(&deadline->timer);
    jx_kube_call_clear(&deadline->call);
    g_free(deadline->job_name);
    g_free(deadline);
}

void jx_deadline_job_runs(JxDeadline *deadline)
{
    if (jx_manifest_job_has_time_limit(deadline->spec))
        jx_source_clear(&deadline->timer);
}
