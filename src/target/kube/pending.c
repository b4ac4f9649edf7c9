/* Only the cluster's events say that a pod could not be made, that a volume does not mount, or that
 * a node is being added. They are polled once a job has waited for a few seconds. */
#include "target/kube/pending.h"

#include "base/loop.h"
#include "base/text.h"
#include "base/units.h"

#include <string.h>

enum {
    FIRST_POLL_MS = 3000,
    LONGEST_POLL_MS = 15 * 1000,
    /* The usual autoscaler leaves a pod with GPUs alone for 30 s, and looks every 10 s. */
    AUTOSCALER_MS = 60 * 1000,
    PULL_TRIES = 3,
};

typedef enum {
    NO_POD,
    HELD,      /* by a queue or a quota, so that there is no pod */
    JOB_ENDED, /* and no pod has been seen */
    POD_WAITS_FOR_NODE,
    POD_PREPARES,
} State;

struct JxPending {
    const JxNamespace *namespace;
    const JxSpec *spec;
    char *job_name, *uid; /* the uid is the pod's once there is one, and the Job's before */
    const JxObserver *observer;
    void *observer_data;
    JxPendingGiveUp give_up;
    void *data;

    State state;
    bool has_fitted;  /* some node could once have taken the pod, if idle */
    bool pull_failed; /* in the pod's last status */
    unsigned pull_failures;
    gint64 started;
    gint64 misfit_since; /* since when no node could take the pod even if idle; or 0 */
    char *reason;        /* the last that was reported */
    gint64 poll_ms;
    JxSource *poll, *limit;
    JxKubeCall *events_call, *job_call;
};

static bool has_pod(const JxPending *pending)
{
    return pending->state >= POD_WAITS_FOR_NODE;
}

static void report_reason(JxPending *pending, const char *reason)
{
    if (!reason || g_strcmp0(reason, pending->reason) == 0)
        return;
    g_free(pending->reason);
    pending->reason = g_strdup(reason);
    g_autofree char *text = g_strconcat("pending: ", reason, NULL);
    pending->observer->notice(text, pending->observer_data);
}

G_GNUC_PRINTF(3, 4) static void give_up_with(JxPending *pending, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *reason = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    pending->give_up(&(JxProcessEnd){.code = code, .failure = reason, .final = true},
                     pending->data);
}

/* Many warnings do not delay the pod, and the scheduler's warnings are also in its status. */
static bool is_obstacle(const json_t *event)
{
    const char *reason = jx_json_string(event, "reason");
    if (!reason || !jx_json_string(event, "message") || g_str_equal(reason, "FailedScheduling"))
        return false;
    /* Our own Secret is made a moment after the Job. */
    if (g_str_equal(reason, "FailedMount") &&
        strstr(jx_json_string(event, "message"), "\"jobexec-program\""))
        return false;
    return g_str_has_prefix(reason, "Failed") || g_str_equal(reason, "NetworkNotReady") ||
           g_str_equal(reason, "Pulling");
}

static bool is_final_refusal(const json_t *event, const char *message)
{
    static const char *const temporary[] = {"exceeded quota", "status unknown for quota",
                                            "serviceaccount", "not yet ready"};
    for (size_t i = 0; i < G_N_ELEMENTS(temporary); i++) {
        if (strstr(message, temporary[i]))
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
    const json_t *obstacle = NULL;
    bool node_is_coming = false, none_will_come = false;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        node_is_coming |= jx_json_is(event, "reason", "TriggeredScaleUp") ||
                          jx_json_is(event, "reason", "Nominated");
        none_will_come |= jx_json_is(event, "reason", "NotTriggerScaleUp");
        if (is_obstacle(event))
            obstacle = event;
        else if (jx_json_is(event, "reason", "Pulled"))
            obstacle = NULL;
    }
    g_autofree char *message = obstacle ? jx_printable(jx_json_string(obstacle, "message")) : NULL;
    if (message && is_final_refusal(obstacle, message))
        give_up_with(pending, JX_EXIT_FAILURE, "the job can never start: %s", message);
    else if (pending->misfit_since &&
             (none_will_come || jx_now() - pending->misfit_since >= AUTOSCALER_MS) &&
             !reply->error && !node_is_coming && pending->spec->accel_wait_ms < 0)
        give_up_with(
            pending, JX_EXIT_FAILURE,
            "the job can never start, for no node could take it even if idle: %s; ask for less, "
            "or give --accel-wait to wait for a new node",
            pending->reason);
    else if (reply->error && !has_pod(pending))
        report_reason(pending,
                      "the cluster has made no pod for the Job; 'kubectl describe job' says why");
    else if (message && !has_pod(pending))
        jx_pending_hold(pending, message);
    else if (!pending->pull_failures)
        report_reason(pending, message);
}

static void note_suspension(JxPending *pending, const json_t *job)
{
    if (jx_json_true(job, "spec.suspend"))
        jx_pending_hold(pending, "the Job is suspended until a queue, such as Kueue's, admits it");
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
    if (why && pending->state == JOB_ENDED)
        give_up_with(pending, JX_EXIT_FAILURE, "the Job %s ended with no exit code: %s",
                     pending->job_name, why);
    else if (why)
        pending->state = JOB_ENDED;
    else if (pending->state == JOB_ENDED)
        pending->state = NO_POD;
    else
        note_suspension(pending, reply->json);
}

static void poll_cluster(void *data)
{
    JxPending *pending = data;
    pending->poll_ms = MIN(pending->poll_ms * 2, LONGEST_POLL_MS);
    jx_after(&pending->poll, pending->poll_ms, poll_cluster, pending);
    if (pending->state == POD_WAITS_FOR_NODE && !pending->misfit_since)
        return;
    jx_kube_list_events(&pending->events_call, pending->namespace, pending->uid, on_events,
                        pending);
    if (!has_pod(pending))
        jx_kube_get_job(&pending->job_call, pending->namespace, pending->job_name, on_job, pending);
}

static void restart_polling(JxPending *pending)
{
    jx_kube_call_clear(&pending->events_call);
    jx_kube_call_clear(&pending->job_call);
    pending->poll_ms = FIRST_POLL_MS;
    jx_after(&pending->poll, pending->poll_ms, poll_cluster, pending);
}

static void on_accel_wait_over(void *data)
{
    JxPending *pending = data;
    g_autofree char *limit = jx_format_duration(pending->spec->accel_wait_ms);
    give_up_with(pending, JX_EXIT_TIMEOUT, "no node took the job within %s (--accel-wait): %s",
                 limit, pending->reason);
}

static void on_last_pull_failed(void *data)
{
    JxPending *pending = data;
    give_up_with(pending, JX_EXIT_FAILURE, "%s; gave up after %d attempts", pending->reason,
                 PULL_TRIES);
}

static void set_waiting(JxPending *pending, bool waits)
{
    jx_source_clear(&pending->limit);
    gint64 limit = pending->spec->accel_wait_ms;
    if (waits && limit >= 0)
        jx_after(&pending->limit, MAX(pending->started + limit - jx_now(), 0), on_accel_wait_over,
                 pending);
    pending->observer->phase(waits ? JX_PHASE_WAITING : JX_PHASE_PREPARING, pending->observer_data);
}

void jx_pending_hold(JxPending *pending, const char *reason)
{
    report_reason(pending, reason);
    if (pending->state != NO_POD)
        return;
    pending->state = HELD;
    set_waiting(pending, true);
}

void jx_pending_follow(JxPending *pending, const json_t *job)
{
    pending->job_name = g_strdup(jx_json_string(job, "metadata.name"));
    pending->uid = g_strdup(jx_json_string(job, "metadata.uid"));
    restart_polling(pending);
    note_suspension(pending, job);
}

void jx_pending_update(JxPending *pending, const json_t *pod, const JxPodStatus *status)
{
    if (pending->state == HELD)
        set_waiting(pending, false);
    if (!has_pod(pending))
        pending->state = POD_PREPARES;
    if (g_strcmp0(pending->uid, jx_json_string(pod, "metadata.uid")) != 0) {
        g_free(pending->uid);
        pending->uid = g_strdup(jx_json_string(pod, "metadata.uid"));
        restart_polling(pending);
    }
    bool waits = status->stage == JX_POD_UNPLACED && status->reason;
    if (waits != (pending->state == POD_WAITS_FOR_NODE)) {
        pending->state = waits ? POD_WAITS_FOR_NODE : POD_PREPARES;
        restart_polling(pending);
        set_waiting(pending, waits);
    }
    /* A node withdraws its cards while they are reset, so a pod that once fitted keeps waiting. */
    pending->has_fitted |= status->fit == JX_FIT_WHEN_FREE;
    if (status->fit != JX_FIT_NOWHERE || pending->has_fitted)
        pending->misfit_since = 0;
    else if (!pending->misfit_since)
        pending->misfit_since = jx_now();

    if (status->pull_failed && !pending->pull_failed && ++pending->pull_failures == PULL_TRIES)
        jx_after(&pending->limit, 0, on_last_pull_failed, pending);
    pending->pull_failed = status->pull_failed;
    /* The back-off between failed pulls is not reported. */
    if (status->stage < JX_POD_RUNNING && (status->pull_failed || !pending->pull_failures))
        report_reason(pending, status->reason);
}

JxPending *jx_pending_new(const JxNamespace *namespace, const JxSpec *spec,
                          const JxObserver *observer, void *observer_data, JxPendingGiveUp give_up,
                          void *data)
{
    JxPending *pending = g_new(JxPending, 1);
    *pending = (JxPending){
        .namespace = namespace,
        .spec = spec,
        .observer = observer,
        .observer_data = observer_data,
        .give_up = give_up,
        .data = data,
        .started = jx_now(),
    };
    return pending;
}

void jx_pending_free(JxPending *pending)
{
    if (!pending)
        return;
    jx_source_clear(&pending->poll);
    jx_source_clear(&pending->limit);
    jx_kube_call_clear(&pending->events_call);
    jx_kube_call_clear(&pending->job_call);
    g_free(pending->job_name);
    g_free(pending->uid);
    g_free(pending->reason);
    g_free(pending);
}
