/* Every event changes the state and then asks for advance(), which runs on the next turn of the
 * loop. So the observer may call stop or pause from any of its callbacks. */
#include "cluster/attempt.h"

#include "base/loop.h"
#include "base/text.h"
#include "base/units.h"
#include "cluster/deadline.h"
#include "cluster/manifest.h"
#include "cluster/pending.h"

#include <signal.h>
#include <string.h>

enum {
    CLEAN_UP_MS = 15 * 1000,
    LOST_NODE_MS = 30 * 1000,
    QUOTA_RETRY_MS = 2000,
};

struct JxKubeAttempt {
    JxNamespace *namespace;
    const JxSpec *spec;
    const JxObserver *observer;
    JxAttemptEnded ended;
    void *data;

    char *id;
    json_t *manifest;
    json_t *job; /* as the cluster has it, once it does */
    char *pod;   /* its name, once there is one */
    JxKubeCall *call, *secret_call;
    JxDeadline *deadline;
    JxPending *pending;
    JxPodLog *log;
    JxSource *next, *limit, *lost_node, *quota_retry;

    bool over_quota, running, paused, pod_is_gone;
    bool pod_ended;    /* by itself, and holds nothing any more */
    gint64 stopped_at; /* 0 until it is asked to stop */
    bool impatient;    /* the kill came long before the grace period is over */
    bool delete_sent, deleted;
    bool decided;
    JxAttemptEnd end; /* owns its reason */
};

static void advance(void *data);

static void schedule(JxKubeAttempt *attempt)
{
    jx_after(&attempt->next, 0, advance, attempt);
}

static const char *job_name(const JxKubeAttempt *attempt)
{
    return jx_json_string(attempt->job ? attempt->job : attempt->manifest, "metadata.name");
}

static void notify(const JxKubeAttempt *attempt, const char *what, const char *why)
{
    g_autofree char *text = g_strconcat(what, ": ", why, NULL);
    attempt->observer->notice(text, attempt->data);
}

/* The first outcome stands. */
static void decide(const JxAttemptEnd *end, void *data)
{
    JxKubeAttempt *attempt = data;
    if (!attempt->decided) {
        attempt->decided = true;
        attempt->end = *end;
        attempt->end.reason = g_strdup(end->reason);
    }
    schedule(attempt);
}

static void fail(JxKubeAttempt *attempt, const char *what, const GError *error)
{
    g_autofree char *reason = g_strconcat(what, error->message, NULL);
    bool final = error->code != JX_ERROR_UNREACHABLE && error->code != JX_ERROR_FAILED;
    decide(&(JxAttemptEnd){.exit_code = JX_EXIT_FAILURE, .reason = reason, .final = final},
           attempt);
}

static void finish(JxKubeAttempt *attempt)
{
    jx_kube_call_clear(&attempt->call);
    jx_kube_call_clear(&attempt->secret_call);
    jx_deadline_free(attempt->deadline);
    jx_pending_free(attempt->pending);
    jx_pod_log_free(attempt->log);
    jx_source_clear(&attempt->next);
    jx_source_clear(&attempt->limit);
    jx_source_clear(&attempt->lost_node);
    jx_source_clear(&attempt->quota_retry);
    if (attempt->namespace)
        g_hash_table_remove(attempt->namespace->attempts, attempt->id);

    attempt->ended(&attempt->end, attempt->data);
    g_free((char *)attempt->end.reason);
    json_decref(attempt->manifest);
    json_decref(attempt->job);
    g_free(attempt->pod);
    g_free(attempt->id);
    g_free(attempt);
}

static void report_leftover(const JxKubeAttempt *attempt, const char *why)
{
    g_autofree char *what =
        g_strdup_printf("the Job may be left until its deadline (kubectl delete job -n %s %s)",
                        attempt->namespace->name, job_name(attempt));
    notify(attempt, what, why);
}

static void on_limit(void *data)
{
    JxKubeAttempt *attempt = data;
    decide(&(JxAttemptEnd){.exit_code = JX_EXIT_SIGNAL + SIGKILL}, attempt);
    if (attempt->call)
        report_leftover(attempt, "the cluster does not answer");
    else if (attempt->log && attempt->pod_ended)
        notify(attempt, "the job's output may be incomplete",
               "the cluster was too slow to send it");
    else if (attempt->deleted && attempt->pod && !attempt->pod_is_gone)
        notify(attempt, "its node is still stopping the pod, and kills it after --stop-timeout",
               attempt->pod);
    finish(attempt);
}

/* From here on the cluster gets only so much time. */
static void hurry(JxKubeAttempt *attempt)
{
    if (!attempt->limit)
        jx_after(&attempt->limit, CLEAN_UP_MS, on_limit, attempt);
}

static void call(JxKubeAttempt *attempt, JxKubeCall **slot, const JxRequest *request,
                 JxReplied done)
{
    jx_kube_call(slot, attempt->namespace->kube, request, &(JxCallEvents){.done = done}, attempt);
}

static void on_deleted(const JxReply *reply, void *data)
{
    JxKubeAttempt *attempt = data;
    attempt->deleted = !reply->error || reply->status == 404;
    if (!attempt->deleted)
        report_leftover(attempt, reply->error->message);
    schedule(attempt);
}

/* With no policy, a Job's pod would be left running. */
static void delete_job(JxKubeAttempt *attempt, const char *name, JxReplied done)
{
    g_autofree char *path = jx_url_path(JX_JOBS_PATH "/%s?propagationPolicy=Background",
                                        attempt->namespace->name, name);
    call(attempt, &attempt->call, &(JxRequest){.method = "DELETE", .path = path}, done);
}

static void advance(void *data)
{
    JxKubeAttempt *attempt = data;
    if (attempt->decided || attempt->running)
        jx_pending_free(g_steal_pointer(&attempt->pending));
    bool cut_short = !attempt->pod_ended && (attempt->stopped_at || attempt->decided);
    bool over = attempt->decided && !attempt->log;
    if (attempt->job && !attempt->delete_sent && (cut_short || (over && attempt->spec->remove))) {
        attempt->delete_sent = true;
        delete_job(attempt, job_name(attempt), on_deleted);
    }
    bool pod_is_there = attempt->pod && !attempt->pod_is_gone;
    if (attempt->impatient && attempt->deleted && pod_is_there) {
        on_limit(attempt);
        return;
    }
    if (!over || attempt->call)
        return;
    /* Whoever stops a job expects its cards to be free afterwards. */
    if (attempt->deleted && pod_is_there && !attempt->pod_ended)
        hurry(attempt);
    else
        finish(attempt);
}

static void on_output(const char *bytes, size_t length, void *data)
{
    const JxKubeAttempt *attempt = data;
    attempt->observer->output(JX_STDOUT, bytes, length, attempt->data);
}

static void on_log_ended(const char *problem, void *data)
{
    JxKubeAttempt *attempt = data;
    if (problem && !attempt->delete_sent)
        notify(attempt, "the job's output may be incomplete", problem);
    jx_pod_log_free(g_steal_pointer(&attempt->log));
    schedule(attempt);
}

static void begin_running(JxKubeAttempt *attempt)
{
    JxNamespace *namespace = attempt->namespace;
    attempt->running = true;
    jx_deadline_job_runs(attempt->deadline);
    attempt->log = jx_pod_log_new(namespace->kube, namespace->logs, namespace->name, attempt->pod,
                                  &(JxPodLogEvents){on_output, on_log_ended}, attempt);
    jx_pod_log_pause(attempt->log, attempt->paused);
    attempt->observer->phase(JX_PHASE_RUNNING, attempt->data);
}

static void abandon_log(JxKubeAttempt *attempt)
{
    jx_pod_log_free(g_steal_pointer(&attempt->log));
    hurry(attempt);
}

static void on_node_lost(void *data)
{
    abandon_log(data);
    decide(
        &(JxAttemptEnd){.exit_code = JX_EXIT_FAILURE,
                        .reason = "the pod was evicted or deleted, and its node does not answer"},
        data);
}

void jx_kube_attempt_see(JxKubeAttempt *attempt, const json_t *pod, bool gone)
{
    const char *name = jx_json_string(pod, "metadata.name");
    if (!attempt->job || !name || (attempt->pod && !g_str_equal(attempt->pod, name)))
        return;
    if (!attempt->pod)
        attempt->pod = g_strdup(name);
    attempt->pod_is_gone = gone;
    schedule(attempt);
    if (attempt->decided)
        return;

    g_auto(JxPodStatus) status = jx_pod_status(pod, gone);
    if (!attempt->running && (status.stage == JX_POD_RUNNING || status.ran))
        begin_running(attempt);
    if (status.stage == JX_POD_ENDED) {
        bool asked = attempt->delete_sent;
        attempt->pod_ended = status.ran && !asked;
        jx_source_clear(&attempt->lost_node);
        if (attempt->log)
            jx_pod_log_finish(attempt->log);
        decide(&(JxAttemptEnd){.exit_code = status.exit_code,
                               .reason = asked ? NULL : status.reason,
                               .final = status.final,
                               .before_stop = attempt->pod_ended},
               attempt);
    } else if (jx_json_string(pod, "metadata.deletionTimestamp") && !attempt->lost_node) {
        gint64 grace = jx_json_integer(pod, "metadata.deletionGracePeriodSeconds");
        jx_after(&attempt->lost_node, (CLAMP(grace, 0, G_MAXINT) * 1000) + LOST_NODE_MS,
                 on_node_lost, attempt);
    } else if (!attempt->running) {
        jx_pending_see(attempt->pending, pod, &status);
    }
}

void jx_kube_attempt_tell_outage(const JxKubeAttempt *attempt)
{
    g_autofree char *limit = jx_format_duration(JX_KUBE_PATIENCE_MS);
    g_autofree char *plan = g_strconcat("asking again for up to ", limit, NULL);
    notify(attempt, "the cluster is busy or out of reach", plan);
}

void jx_kube_attempt_lose_sight(JxKubeAttempt *attempt, const GError *error)
{
    if (attempt->decided)
        return;
    attempt->pod_is_gone = true;
    abandon_log(attempt);
    fail(attempt, attempt->running ? "the job's status is unknown: " : "", error);
}

static void on_secret(const JxReply *reply, void *data)
{
    if (reply->error && reply->status != 409)
        fail(data, "cannot create the job's Secret: ", reply->error);
}

static void follow(JxKubeAttempt *attempt, json_t *job, bool resumed)
{
    JxNamespace *namespace = attempt->namespace;
    attempt->job = json_incref(job);
    namespace->has_taken_job = true;
    schedule(attempt);
    if (attempt->decided)
        return;
    json_auto_t *secret = jx_manifest_secret(attempt->spec, job);
    g_autofree char *path = jx_url_path("/api/v1/namespaces/%s/secrets", namespace->name);
    if (secret)
        call(attempt, &attempt->secret_call,
             &(JxRequest){.method = "POST", .path = path, .json = secret}, on_secret);
    attempt->deadline =
        jx_deadline_new(namespace, attempt->spec, job, resumed, attempt->observer, attempt->data);
    attempt->pending = jx_pending_new(namespace, attempt->spec, job, attempt->observer,
                                      attempt->data, decide, attempt);
    const json_t *pod = jx_pod_watch_find(namespace->watch, JX_LABEL_ATTEMPT, attempt->id);
    if (pod)
        jx_kube_attempt_see(attempt, pod, false);
}

static bool is_whole_job(const json_t *job)
{
    return jx_json_string(job, "metadata.name") && jx_manifest_label(job, JX_LABEL_ATTEMPT);
}

static void on_job(const JxReply *reply, void *data)
{
    JxKubeAttempt *attempt = data;
    if (reply->error) {
        fail(attempt, reply->status && reply->status != 401 ? "cannot create the Job: " : "",
             reply->error);
    } else if (is_whole_job(reply->json) &&
               g_str_equal(jx_manifest_label(reply->json, JX_LABEL_ATTEMPT), attempt->id)) {
        follow(attempt, reply->json, false);
    } else {
        g_autoptr(GError) error =
            g_error_new(JX_ERROR, JX_ERROR_CONFLICT,
                        "another Job is named %s; delete it, or change --name", job_name(attempt));
        fail(attempt, "cannot create the Job: ", error);
    }
}

static void create(void *data);

/* A quota that has taken one of our Jobs will have room again; another may never. */
static bool waits_for_quota(const JxKubeAttempt *attempt, const JxReply *reply)
{
    return reply->status == 403 && strstr(reply->error->message, "exceeded quota") &&
           (attempt->namespace->has_taken_job || !attempt->over_quota) && !attempt->decided;
}

static void on_created(const JxReply *reply, void *data)
{
    JxKubeAttempt *attempt = data;
    /* The Job may be there although its reply was lost: then it is ours, by its label. */
    if (reply->status == 409) {
        g_autofree char *path =
            jx_url_path(JX_JOBS_PATH "/%s", attempt->namespace->name, job_name(attempt));
        call(attempt, &attempt->call, &(JxRequest){.path = path}, on_job);
    } else if (waits_for_quota(attempt, reply)) {
        if (!attempt->over_quota)
            notify(attempt, "pending", reply->error->message);
        attempt->over_quota = true;
        jx_after(&attempt->quota_retry, QUOTA_RETRY_MS, create, attempt);
    } else {
        on_job(reply, attempt);
    }
}

static void create(void *data)
{
    JxKubeAttempt *attempt = data;
    g_autofree char *path = jx_url_path(JX_JOBS_PATH, attempt->namespace->name);
    if (attempt->decided)
        schedule(attempt);
    else
        call(attempt, &attempt->call,
             &(JxRequest){.method = "POST", .path = path, .json = attempt->manifest}, on_created);
}

static void on_old_job_deleted(const JxReply *reply, void *data)
{
    create(data);
}

static void set_id(JxKubeAttempt *attempt, const char *id)
{
    if (attempt->id)
        g_hash_table_remove(attempt->namespace->attempts, attempt->id);
    g_free(attempt->id);
    attempt->id = g_strdup(id);
    g_hash_table_insert(attempt->namespace->attempts, attempt->id, attempt);
}

static json_t *newest_job(const json_t *jobs)
{
    json_t *newest = NULL;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        json_t *job = json_array_get(jobs, i);
        if (is_whole_job(job) && !jx_json_string(job, "metadata.deletionTimestamp") &&
            g_strcmp0(jx_json_string(job, "metadata.creationTimestamp"),
                      jx_json_string(newest, "metadata.creationTimestamp")) >= 0)
            newest = job;
    }
    return newest;
}

/* A Job that succeeded while nobody watched is collected; one that failed is run again. */
static void on_found(const JxReply *reply, void *data)
{
    JxKubeAttempt *attempt = data;
    json_t *job = newest_job(json_object_get(reply->json, "items"));
    const char *name = jx_json_string(job, "metadata.name");
    if (reply->error) {
        fail(attempt, "cannot look for a Job to resume: ", reply->error);
    } else if (!job) {
        create(attempt);
    } else if (jx_json_integer(job, "status.failed")) {
        delete_job(attempt, name, on_old_job_deleted);
    } else {
        set_id(attempt, jx_manifest_label(job, JX_LABEL_ATTEMPT));
        notify(attempt, "attached to the Job of an earlier run", name);
        follow(attempt, job, true);
    }
}

static JxKubeAttempt *attempt_new(JxAttemptEnded ended, void *data)
{
    JxKubeAttempt *attempt = g_new(JxKubeAttempt, 1);
    *attempt = (JxKubeAttempt){.ended = ended, .data = data};
    return attempt;
}

JxKubeAttempt *jx_kube_attempt_refuse(const GError *error, JxAttemptEnded ended, void *data)
{
    JxKubeAttempt *attempt = attempt_new(ended, data);
    fail(attempt, "", error);
    return attempt;
}

JxKubeAttempt *jx_kube_attempt_start(JxNamespace *namespace, const JxSpec *spec, bool resume,
                                     const JxObserver *observer, JxAttemptEnded ended, void *data)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *id = jx_random_hex(JX_ID_DIGITS);
    json_t *manifest = jx_manifest_job(spec, namespace->session, id, &error);
    if (!manifest)
        return jx_kube_attempt_refuse(error, ended, data);

    JxKubeAttempt *attempt = attempt_new(ended, data);
    attempt->namespace = namespace;
    attempt->spec = spec;
    attempt->observer = observer;
    attempt->manifest = manifest;
    set_id(attempt, id);
    if (resume) {
        g_autofree char *selector = g_strconcat(JX_LABEL_RESUME "=", spec->resume_key, NULL);
        g_autofree char *path =
            jx_url_path(JX_JOBS_PATH "?labelSelector=%s", namespace->name, selector);
        call(attempt, &attempt->call, &(JxRequest){.path = path}, on_found);
    } else {
        create(attempt);
    }
    return attempt;
}

/* Kubernetes has one way to signal a pod: deletion, which sends the image's stop signal and later
 * SIGKILL. A node does not shorten a grace period that has begun. */
void jx_kube_attempt_stop(void *handle, int signal)
{
    JxKubeAttempt *attempt = handle;
    if (!attempt->stopped_at)
        attempt->stopped_at = jx_now();
    if (signal == SIGKILL || !attempt->running)
        hurry(attempt);
    if (!attempt->running) {
        decide(&(JxAttemptEnd){.exit_code = JX_EXIT_SIGNAL + (signal ? signal : SIGTERM)}, attempt);
    } else if (signal == SIGKILL) {
        gint64 grace_ends = attempt->stopped_at + (jx_manifest_grace(attempt->spec) * 1000);
        attempt->impatient = grace_ends - jx_now() > CLEAN_UP_MS;
    }
    schedule(attempt);
}

gint64 jx_kube_attempt_heard_until(void *handle)
{
    const JxKubeAttempt *attempt = handle;
    return attempt->log ? jx_pod_log_heard_until(attempt->log) : 0;
}

void jx_kube_attempt_pause(void *handle, bool paused)
{
    JxKubeAttempt *attempt = handle;
    attempt->paused = paused;
    if (attempt->log)
        jx_pod_log_pause(attempt->log, paused);
}
