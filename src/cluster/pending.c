/* Much is told only in events: that a pod could not be made at all, that a volume does not mount,
 * that a node is being added. They are asked for only when a job has waited for a while. */
#include "cluster/pending.h"

#include "base/loop.h"
#include "base/text.h"
#include "base/units.h"

#include <string.h>

enum {
    FIRST_PROBE_MS = 3000,
    LONGEST_PROBE_MS = 30 * 1000,
    AUTOSCALER_MS = 15 * 1000, /* the usual one looks for such pods every ten seconds */
    PULL_TRIES = 3,
};

struct JxPending {
    const JxNamespace *namespace;
    const JxSpec *spec;
    char *job_name, *uid; /* the uid is the pod's once there is one, and the Job's before */
    const JxObserver *observer;
    void *observer_data;
    JxPendingGiveUp give_up;
    void *data;

    bool has_pod, job_is_over, waits_for_node, has_fitted, pull_failed;
    unsigned pull_failures;
    gint64 started, misfit_since; /* the latter is 0 while it could fit somewhere */
    char *reason;                 /* the last that was told */
    gint64 probe_ms;
    JxSource *probe, *limit;
    JxKubeCall *events_call, *job_call;
};

static void tell(JxPending *pending, const char *reason)
{
    if (!reason || g_strcmp0(reason, pending->reason) == 0)
        return;
    g_free(pending->reason);
    pending->reason = g_strdup(reason);
    g_autofree char *text = g_strconcat("pending: ", reason, NULL);
    pending->observer->notice(text, pending->observer_data);
}

G_GNUC_PRINTF(3, 4) static void quit(JxPending *pending, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    pending->give_up(&(JxAttemptEnd){.exit_code = code, .reason = reason, .final = true},
                     pending->data);
}

/* Many warnings hold nothing up, and the scheduler's are in the pod's status too. */
static bool is_obstacle(const json_t *event)
{
    const char *reason = jx_json_string(event, "reason");
    if (!reason || !jx_json_string(event, "message") || g_str_equal(reason, "FailedScheduling"))
        return false;
    return g_str_has_prefix(reason, "Failed") || g_str_equal(reason, "NetworkNotReady") ||
           g_str_equal(reason, "Pulling");
}

static bool is_final_refusal(const json_t *event, const char *message)
{
    static const char *const passing[] = {"exceeded quota", "status unknown for quota",
                                          "serviceaccount", "not yet ready"};
    for (size_t i = 0; i < G_N_ELEMENTS(passing); i++) {
        if (strstr(message, passing[i]))
            return false;
    }
    return jx_json_is(event, "reason", "FailedCreate") &&
           (strstr(message, "forbidden") || strstr(message, "is invalid") ||
            strstr(message, "denied"));
}

static void on_events(const JxReply *reply, void *data)
{
    JxPending *pending = data;
    const json_t *events = json_object_get(reply->json, "items");
    const json_t *telling = NULL;
    bool node_is_coming = false;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        node_is_coming |= jx_json_is(event, "reason", "TriggeredScaleUp") ||
                          jx_json_is(event, "reason", "Nominated");
        if (is_obstacle(event))
            telling = event;
        else if (jx_json_is(event, "reason", "Pulled"))
            telling = NULL;
    }
    g_autofree char *message = telling ? jx_printable(jx_json_string(telling, "message")) : NULL;
    if (message && is_final_refusal(telling, message))
        quit(pending, JX_EXIT_FAILURE, "the job can never start: %s", message);
    else if (pending->misfit_since && jx_now() - pending->misfit_since >= AUTOSCALER_MS &&
             !reply->error && !node_is_coming && pending->spec->accel_wait_ms < 0)
        quit(pending, JX_EXIT_FAILURE,
             "the job can never start, for no node could take it even if idle: %s; ask for less, "
             "or give --accel-wait to wait for a new node",
             pending->reason);
    else if (reply->error && !pending->has_pod)
        tell(pending, "the cluster has made no pod for the Job; 'kubectl describe job' says why");
    else if (!pending->pull_failures)
        tell(pending, message);
}

/* The watch sees only pods, and may miss one that came and went while it was broken. */
static void on_job(const JxReply *reply, void *data)
{
    JxPending *pending = data;
    const char *why = reply->status == 404 ? "it was deleted" : NULL;
    const json_t *conditions = jx_json_at(reply->json, "status.conditions");
    for (size_t i = 0; i < json_array_size(conditions); i++) {
        const json_t *condition = json_array_get(conditions, i);
        if (jx_json_is(condition, "type", "Failed"))
            why = jx_json_string(condition, "message");
    }
    if (!why && jx_json_string(reply->json, "status.completionTime"))
        why = "its pod is gone";
    /* A watch that is catching up after an outage gets one more round to show the pod. */
    if (why && pending->job_is_over)
        quit(pending, JX_EXIT_FAILURE, "the Job %s ended with no exit code: %s", pending->job_name,
             why);
    else
        pending->job_is_over = why != NULL;
}

static void probe(void *data)
{
    JxPending *pending = data;
    pending->probe_ms = MIN(pending->probe_ms * 2, LONGEST_PROBE_MS);
    jx_after(&pending->probe, pending->probe_ms, probe, pending);
    if (pending->waits_for_node && !pending->misfit_since)
        return;
    const JxNamespace *namespace = pending->namespace;
    g_autofree char *selector = g_strconcat("involvedObject.uid=", pending->uid, NULL);
    g_autofree char *events =
        jx_url_path("/api/v1/namespaces/%s/events?fieldSelector=%s", namespace->name, selector);
    jx_kube_call(&pending->events_call, namespace->kube, &(JxRequest){.path = events},
                 &(JxCallEvents){.done = on_events}, pending);
    g_autofree char *job = jx_url_path(JX_JOBS_PATH "/%s", namespace->name, pending->job_name);
    if (!pending->has_pod)
        jx_kube_call(&pending->job_call, namespace->kube, &(JxRequest){.path = job},
                     &(JxCallEvents){.done = on_job}, pending);
}

static void restart_probes(JxPending *pending)
{
    jx_kube_call_clear(&pending->events_call);
    jx_kube_call_clear(&pending->job_call);
    pending->probe_ms = FIRST_PROBE_MS;
    jx_after(&pending->probe, pending->probe_ms, probe, pending);
}

static void on_waited_enough(void *data)
{
    JxPending *pending = data;
    g_autofree char *limit = jx_format_duration(pending->spec->accel_wait_ms);
    quit(pending, JX_EXIT_TIMEOUT, "no node took the job within %s (--accel-wait): %s", limit,
         pending->reason);
}

static void on_pulled_enough(void *data)
{
    JxPending *pending = data;
    quit(pending, JX_EXIT_FAILURE, "%s; gave up after %d attempts", pending->reason, PULL_TRIES);
}

static void set_waiting(JxPending *pending, bool waits)
{
    pending->waits_for_node = waits;
    jx_source_clear(&pending->limit);
    gint64 limit = pending->spec->accel_wait_ms;
    if (waits && limit >= 0)
        jx_after(&pending->limit, MAX(pending->started + limit - jx_now(), 0), on_waited_enough,
                 pending);
    restart_probes(pending);
    pending->observer->phase(waits ? JX_PHASE_WAITING : JX_PHASE_PREPARING, pending->observer_data);
}

void jx_pending_see(JxPending *pending, const json_t *pod, const JxPodStatus *status)
{
    if (!pending->has_pod) {
        pending->has_pod = true;
        g_free(pending->uid);
        pending->uid = g_strdup(jx_json_string(pod, "metadata.uid"));
        restart_probes(pending);
    }
    bool waits = status->stage == JX_POD_UNPLACED && status->reason;
    if (waits != pending->waits_for_node)
        set_waiting(pending, waits);
    /* Cards that it has waited for come back: a node withdraws them while they are reset. */
    pending->has_fitted |= status->fit == JX_FIT_WHEN_FREE;
    if (status->fit != JX_FIT_NOWHERE || pending->has_fitted)
        pending->misfit_since = 0;
    else if (!pending->misfit_since)
        pending->misfit_since = jx_now();

    if (status->pull_failed && !pending->pull_failed && ++pending->pull_failures == PULL_TRIES)
        jx_after(&pending->limit, 0, on_pulled_enough, pending);
    pending->pull_failed = status->pull_failed;
    /* The back-off between failed pulls is no news. */
    if (status->pull_failed || !pending->pull_failures)
        tell(pending, status->reason);
}

JxPending *jx_pending_new(const JxNamespace *namespace, const JxSpec *spec, const json_t *job,
                          const JxObserver *observer, void *observer_data, JxPendingGiveUp give_up,
                          void *data)
{
    JxPending *pending = g_new(JxPending, 1);
    *pending = (JxPending){
        .namespace = namespace,
        .spec = spec,
        .job_name = g_strdup(jx_json_string(job, "metadata.name")),
        .uid = g_strdup(jx_json_string(job, "metadata.uid")),
        .observer = observer,
        .observer_data = observer_data,
        .give_up = give_up,
        .data = data,
        .started = jx_now(),
    };
    restart_probes(pending);
    return pending;
}

void jx_pending_free(JxPending *pending)
{
    if (!pending)
        return;
    jx_source_clear(&pending->probe);
    jx_source_clear(&pending->limit);
    jx_kube_call_clear(&pending->events_call);
    jx_kube_call_clear(&pending->job_call);
    g_free(pending->job_name);
    g_free(pending->uid);
    g_free(pending->reason);
    g_free(pending);
}
