/* An attempt creates its Job (or finds the Job to resume), follows the pod and its log until the
 * result is known, and then deletes the Job.
 *
 * An event only changes the state and schedules advance(), which acts on the next turn of the loop.
 * So the observer may call stop or pause from any of its callbacks. */
#include "target/kube/attempt.h"

#include "base/loop.h"
#include "base/text.h"
#include "base/units.h"
#include "target/kube/deadline.h"
#include "target/kube/manifest.h"
#include "target/kube/pending.h"
#include "target/kube/pod_spec.h"

#include <signal.h>
#include <string.h>

enum {
    CLEAN_UP_MS = 15 * 1000,
    LOST_NODE_MS = 30 * 1000,
    QUOTA_RETRY_MS = 2000,
};

/* How far the job has come. */
typedef enum {
    STAGE_CREATING,
    STAGE_OVER_QUOTA, /* a quota has refused the Job, and the request is being repeated */
    STAGE_PENDING,    /* the Job exists, and its container has not started */
    STAGE_STARTED,
} Stage;

typedef enum {
    POD_ABSENT, /* not made yet, deleted, or unknown because the watch has failed */
    POD_PRESENT,
    POD_EXITED, /* its container ended before we deleted the Job, so it holds no cards */
} PodState;

typedef enum {
    STOP_NONE,
    STOP_ASKED,
    STOP_FORCED, /* SIGKILL came long before the grace period's end: do not wait for the pod */
} StopState;

/* Of the Job. */
typedef enum {
    DELETE_NONE,
    DELETE_SENT, /* also when the request has failed */
    DELETE_ACCEPTED,
} DeleteState;

struct JxAttemptGroup {
    JxNamespace namespace; /* owns its name */
    JxLogPool *logs;
    const char *client_id;
    JxPodWatch *watch;
    GHashTable *attempts; /* by id */
    bool has_job;         /* the namespace has accepted one of our Jobs */
};

struct JxKubeAttempt {
    JxAttemptGroup *group; /* NULL for a refused attempt */
    const JxSpec *spec;
    const JxObserver *observer;
    JxKubeAttemptEnded ended;
    void *data;

    Stage stage;
    PodState pod_state;
    StopState stop;
    DeleteState deletion;
    JxProcessEnd *result; /* NULL until it is known; owns its reason */
    gint64 stopped_at;
    bool paused;

    char *id; /* the value of JX_LABEL_ATTEMPT */
    json_t *manifest;
    json_t *job; /* as the cluster has it, from STAGE_PENDING on */
    char *pod_name;
    JxKubeCall *job_call, *secret_call;
    JxDeadline *deadline;
    JxPending *pending;
    JxPodLog *log;
    JxSource *next, *clean_up_limit, *lost_node, *quota_retry;
};

static void advance(void *data);
static void create_job(void *data);
static void update_pod(JxKubeAttempt *attempt, const json_t *pod, bool gone);
static void limit_clean_up(JxKubeAttempt *attempt);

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

/* Only the first result counts. */
static void set_result(const JxProcessEnd *result, void *data)
{
    JxKubeAttempt *attempt = data;
    if (!attempt->result) {
        attempt->result = g_memdup2(result, sizeof *result);
        attempt->result->failure = g_strdup(result->failure);
    }
    schedule(attempt);
}

static void fail(JxKubeAttempt *attempt, const char *what, const GError *error)
{
    g_autofree char *reason = g_strconcat(what, error->message, NULL);
    bool final = error->code != JX_ERROR_UNREACHABLE && error->code != JX_ERROR_FAILED;
    set_result(&(JxProcessEnd){.code = JX_EXIT_FAILURE, .failure = reason, .final = final},
               attempt);
}

static void set_id(JxKubeAttempt *attempt, const char *id)
{
    if (attempt->id)
        g_hash_table_remove(attempt->group->attempts, attempt->id);
    g_free(attempt->id);
    attempt->id = g_strdup(id);
    g_hash_table_insert(attempt->group->attempts, attempt->id, attempt);
}

/* Step 1: create the Job, or find the Job to resume. */

static void on_secret_created(const JxReply *reply, void *data)
{
    if (reply->error && reply->status != 409)
        fail(data, "cannot create the job's Secret: ", reply->error);
}

static void follow_job(JxKubeAttempt *attempt, json_t *job, bool resumed)
{
    const JxNamespace *namespace = &attempt->group->namespace;
    attempt->stage = STAGE_PENDING;
    attempt->job = json_incref(job);
    attempt->group->has_job = true;
    schedule(attempt);
    if (attempt->result)
        return;
    json_auto_t *secret = jx_manifest_secret(attempt->spec, job);
    if (secret)
        jx_kube_create_secret(&attempt->secret_call, namespace, secret, on_secret_created, attempt);
    attempt->deadline =
        jx_deadline_new(namespace, attempt->spec, job, resumed, attempt->observer, attempt->data);
    attempt->pending = jx_pending_new(namespace, attempt->spec, job, attempt->observer,
                                      attempt->data, set_result, attempt);
    const json_t *pod = jx_pod_watch_find(attempt->group->watch, JX_LABEL_ATTEMPT, attempt->id);
    if (pod)
        update_pod(attempt, pod, false);
}

static bool is_jobexec_job(const json_t *job)
{
    return jx_json_string(job, "metadata.name") && jx_kube_label(job, JX_LABEL_ATTEMPT);
}

static void on_job(const JxReply *reply, void *data)
{
    JxKubeAttempt *attempt = data;
    if (reply->error) {
        fail(attempt, reply->status && reply->status != 401 ? "cannot create the Job: " : "",
             reply->error);
    } else if (is_jobexec_job(reply->json) &&
               g_str_equal(jx_kube_label(reply->json, JX_LABEL_ATTEMPT), attempt->id)) {
        follow_job(attempt, reply->json, false);
    } else {
        g_autoptr(GError) error =
            g_error_new(JX_ERROR, JX_ERROR_CONFLICT,
                        "another Job is named %s; delete it, or change --name", job_name(attempt));
        fail(attempt, "cannot create the Job: ", error);
    }
}

/* A quota that has accepted one of our Jobs will have room again when that Job ends. Any other
 * quota may never have room, so it is asked only once more. */
static bool waits_for_quota(const JxKubeAttempt *attempt, const JxReply *reply)
{
    return reply->status == 403 && strstr(reply->error->message, "exceeded quota") &&
           (attempt->group->has_job || attempt->stage == STAGE_CREATING) && !attempt->result;
}

static void on_job_created(const JxReply *reply, void *data)
{
    JxKubeAttempt *attempt = data;
    if (reply->status == 409) {
        /* An earlier request whose reply was lost may have made the Job. Its label will tell. */
        jx_kube_get_job(&attempt->job_call, &attempt->group->namespace, job_name(attempt), on_job,
                        attempt);
    } else if (waits_for_quota(attempt, reply)) {
        if (attempt->stage == STAGE_CREATING)
            notify(attempt, "pending", reply->error->message);
        attempt->stage = STAGE_OVER_QUOTA;
        jx_after(&attempt->quota_retry, QUOTA_RETRY_MS, create_job, attempt);
    } else {
        on_job(reply, attempt);
    }
}

static void create_job(void *data)
{
    JxKubeAttempt *attempt = data;
    if (attempt->result)
        schedule(attempt);
    else
        jx_kube_create_job(&attempt->job_call, &attempt->group->namespace, attempt->manifest,
                           on_job_created, attempt);
}

static void on_failed_job_deleted(const JxReply *reply, void *data)
{
    create_job(data);
}

static json_t *newest_job(const json_t *jobs)
{
    json_t *newest = NULL;
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        json_t *job = json_array_get(jobs, i);
        if (is_jobexec_job(job) && !jx_json_string(job, "metadata.deletionTimestamp") &&
            g_strcmp0(jx_json_string(job, "metadata.creationTimestamp"),
                      jx_json_string(newest, "metadata.creationTimestamp")) >= 0)
            newest = job;
    }
    return newest;
}

/* An earlier run's Job is followed if it still runs or has succeeded, and replaced if it failed. */
static void on_earlier_jobs(const JxReply *reply, void *data)
{
    JxKubeAttempt *attempt = data;
    json_t *job = newest_job(json_object_get(reply->json, "items"));
    const char *name = jx_json_string(job, "metadata.name");
    if (reply->error) {
        fail(attempt, "cannot look for a Job to resume: ", reply->error);
    } else if (!job) {
        create_job(attempt);
    } else if (jx_json_integer(job, "status.failed")) {
        jx_kube_delete_job(&attempt->job_call, &attempt->group->namespace, name,
                           on_failed_job_deleted, attempt);
    } else {
        set_id(attempt, jx_kube_label(job, JX_LABEL_ATTEMPT));
        notify(attempt, "attached to the Job of an earlier run", name);
        follow_job(attempt, job, true);
    }
}

/* An attempt that creates nothing, and ends with this error on the next turn of the loop. */
static JxKubeAttempt *refuse(const GError *error, JxKubeAttemptEnded ended, void *data)
{
    JxKubeAttempt *attempt = g_new(JxKubeAttempt, 1);
    *attempt = (JxKubeAttempt){.ended = ended, .data = data};
    fail(attempt, "", error);
    return attempt;
}

JxKubeAttempt *jx_kube_attempt_start(JxAttemptGroup *group, const JxSpec *spec, bool resume,
                                     const JxObserver *observer, JxKubeAttemptEnded ended,
                                     void *data)
{
    jx_pod_watch_retry(group->watch);
    g_autoptr(GError) error = NULL;
    g_autofree char *id = jx_random_hex(JX_ID_DIGITS);
    json_t *manifest = jx_manifest_job(spec, group->client_id, id, &error);
    if (!manifest)
        return refuse(error, ended, data);

    JxKubeAttempt *attempt = g_new(JxKubeAttempt, 1);
    *attempt = (JxKubeAttempt){.group = group,
                               .spec = spec,
                               .observer = observer,
                               .ended = ended,
                               .data = data,
                               .manifest = manifest};
    set_id(attempt, id);
    if (resume)
        jx_kube_list_jobs(&attempt->job_call, &group->namespace, JX_LABEL_RESUME, spec->resume_key,
                          on_earlier_jobs, attempt);
    else
        create_job(attempt);
    return attempt;
}

/* Step 2: follow the pod and its log until the result is known. */

static void on_output(const char *bytes, size_t length, void *data)
{
    const JxKubeAttempt *attempt = data;
    attempt->observer->output(JX_STDOUT, bytes, length, attempt->data);
}

static void on_log_ended(const char *problem, void *data)
{
    JxKubeAttempt *attempt = data;
    if (problem && attempt->deletion == DELETE_NONE)
        notify(attempt, "the job's output may be incomplete", problem);
    jx_pod_log_free(g_steal_pointer(&attempt->log));
    schedule(attempt);
}

static void begin_running(JxKubeAttempt *attempt)
{
    attempt->stage = STAGE_STARTED;
    jx_deadline_job_runs(attempt->deadline);
    attempt->log =
        jx_pod_log_new(&attempt->group->namespace, attempt->group->logs, attempt->pod_name,
                       JX_CONTAINER_NAME, &(JxPodLogEvents){on_output, on_log_ended}, attempt);
    jx_pod_log_pause(attempt->log, attempt->paused);
    attempt->observer->phase(JX_PHASE_RUNNING, attempt->data);
}

static void abandon_log(JxKubeAttempt *attempt)
{
    jx_pod_log_free(g_steal_pointer(&attempt->log));
    limit_clean_up(attempt);
}

static void on_node_lost(void *data)
{
    abandon_log(data);
    const char *reason = "the pod was evicted or deleted, and its node does not answer";
    set_result(&(JxProcessEnd){.code = JX_EXIT_FAILURE, .failure = reason}, data);
}

static void update_pod(JxKubeAttempt *attempt, const json_t *pod, bool gone)
{
    const char *name = jx_json_string(pod, "metadata.name");
    if (!attempt->job || !name || (attempt->pod_name && !g_str_equal(attempt->pod_name, name)))
        return;
    if (!attempt->pod_name)
        attempt->pod_name = g_strdup(name);
    if (attempt->pod_state != POD_EXITED)
        attempt->pod_state = gone ? POD_ABSENT : POD_PRESENT;
    schedule(attempt);
    if (attempt->result)
        return;

    g_auto(JxPodStatus) status = jx_pod_status(pod, gone);
    if (attempt->stage == STAGE_PENDING && (status.stage == JX_POD_RUNNING || status.ran))
        begin_running(attempt);
    if (status.stage == JX_POD_ENDED) {
        bool deleted_by_us = attempt->deletion != DELETE_NONE;
        if (status.ran && !deleted_by_us)
            attempt->pod_state = POD_EXITED;
        jx_source_clear(&attempt->lost_node);
        if (attempt->log)
            jx_pod_log_finish(attempt->log);
        set_result(&(JxProcessEnd){.code = status.exit_code,
                                   .failure = deleted_by_us ? NULL : status.reason,
                                   .final = status.final},
                   attempt);
    } else if (jx_json_string(pod, "metadata.deletionTimestamp") && !attempt->lost_node) {
        gint64 grace = jx_json_integer(pod, "metadata.deletionGracePeriodSeconds");
        jx_after(&attempt->lost_node, (CLAMP(grace, 0, G_MAXINT) * 1000) + LOST_NODE_MS,
                 on_node_lost, attempt);
    } else if (attempt->stage == STAGE_PENDING) {
        jx_pending_update(attempt->pending, pod, &status);
    }
}

static void on_pod_changed(const json_t *pod, bool gone, void *data)
{
    const JxAttemptGroup *group = data;
    const char *id = jx_kube_label(pod, JX_LABEL_ATTEMPT);
    JxKubeAttempt *attempt = id ? g_hash_table_lookup(group->attempts, id) : NULL;
    if (attempt)
        update_pod(attempt, pod, gone);
}

static void on_watch_trouble(const GError *error, void *data)
{
    const JxAttemptGroup *group = data;
    g_autofree char *limit = jx_format_duration(JX_KUBE_RETRY_MS);
    g_autofree char *plan = g_strconcat("asking again for up to ", limit, NULL);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, group->attempts);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        JxKubeAttempt *attempt = value;
        if (!error) {
            notify(attempt, "the cluster is busy or out of reach", plan);
        } else if (!attempt->result) {
            attempt->pod_state = POD_ABSENT;
            abandon_log(attempt);
            fail(attempt, attempt->stage == STAGE_STARTED ? "the job's status is unknown: " : "",
                 error);
        }
    }
}

/* Kubernetes has one way to signal a pod: deletion, which sends the image's stop signal and later
 * SIGKILL. A node does not shorten a grace period that has begun. */
void jx_kube_attempt_stop(void *handle, int signal, gint64 grace_ms)
{
    JxKubeAttempt *attempt = handle;
    if (attempt->stop == STOP_NONE) {
        attempt->stop = STOP_ASKED;
        attempt->stopped_at = jx_now();
    }
    if (attempt->stage != STAGE_STARTED) {
        limit_clean_up(attempt);
        set_result(&(JxProcessEnd){.code = JX_EXIT_SIGNAL + signal}, attempt);
    } else if (signal == SIGKILL) {
        limit_clean_up(attempt);
        gint64 grace_ends = attempt->stopped_at + (jx_manifest_grace(attempt->spec) * 1000);
        if (grace_ends - jx_now() > CLEAN_UP_MS)
            attempt->stop = STOP_FORCED;
    }
    schedule(attempt);
}

void jx_kube_attempt_pause(void *handle, bool paused)
{
    JxKubeAttempt *attempt = handle;
    attempt->paused = paused;
    if (attempt->log)
        jx_pod_log_pause(attempt->log, paused);
}

gint64 jx_kube_attempt_heard_until(void *handle)
{
    const JxKubeAttempt *attempt = handle;
    return attempt->log ? jx_pod_log_heard_until(attempt->log) : 0;
}

/* Step 3: delete the Job, wait for its pod to stop, and report the result. */

static void report_and_free(JxKubeAttempt *attempt)
{
    jx_kube_call_clear(&attempt->job_call);
    jx_kube_call_clear(&attempt->secret_call);
    jx_deadline_free(attempt->deadline);
    jx_pending_free(attempt->pending);
    jx_pod_log_free(attempt->log);
    jx_source_clear(&attempt->next);
    jx_source_clear(&attempt->clean_up_limit);
    jx_source_clear(&attempt->lost_node);
    jx_source_clear(&attempt->quota_retry);
    if (attempt->group)
        g_hash_table_remove(attempt->group->attempts, attempt->id);

    if (attempt->stop != STOP_NONE && attempt->pod_state != POD_EXITED)
        attempt->result->stopped_by = JX_STOPPED_BY_CALLER;
    attempt->ended(attempt->result, attempt->data);
    g_free((char *)attempt->result->failure);
    g_free(attempt->result);
    json_decref(attempt->manifest);
    json_decref(attempt->job);
    g_free(attempt->pod_name);
    g_free(attempt->id);
    g_free(attempt);
}

static void report_leftover(const JxKubeAttempt *attempt, const char *why)
{
    g_autofree char *what =
        g_strdup_printf("the Job may be left until its deadline (kubectl delete job -n %s %s)",
                        attempt->group->namespace.name, job_name(attempt));
    notify(attempt, what, why);
}

static bool pod_is_stopping(const JxKubeAttempt *attempt)
{
    return attempt->deletion == DELETE_ACCEPTED && attempt->pod_state == POD_PRESENT;
}

/* Ends the attempt now, and says what is left undone. */
static void abandon_clean_up(void *data)
{
    JxKubeAttempt *attempt = data;
    set_result(&(JxProcessEnd){.code = JX_EXIT_SIGNAL + SIGKILL}, attempt);
    if (attempt->job_call)
        report_leftover(attempt, "the cluster does not answer");
    else if (attempt->log && attempt->pod_state == POD_EXITED)
        notify(attempt, "the job's output may be incomplete",
               "the cluster was too slow to send it");
    else if (pod_is_stopping(attempt))
        notify(attempt, "its node is still stopping the pod, and kills it after --stop-timeout",
               attempt->pod_name);
    report_and_free(attempt);
}

/* The attempt ends at most CLEAN_UP_MS after the first call. */
static void limit_clean_up(JxKubeAttempt *attempt)
{
    if (!attempt->clean_up_limit)
        jx_after(&attempt->clean_up_limit, CLEAN_UP_MS, abandon_clean_up, attempt);
}

static void on_job_deleted(const JxReply *reply, void *data)
{
    JxKubeAttempt *attempt = data;
    if (!reply->error || reply->status == 404)
        attempt->deletion = DELETE_ACCEPTED;
    else
        report_leftover(attempt, reply->error->message);
    schedule(attempt);
}

static void advance(void *data)
{
    JxKubeAttempt *attempt = data;
    if (attempt->result || attempt->stage == STAGE_STARTED)
        jx_pending_free(g_steal_pointer(&attempt->pending));

    bool must_stop_pod =
        attempt->pod_state != POD_EXITED && (attempt->stop != STOP_NONE || attempt->result);
    bool over = attempt->result && !attempt->log;
    if (attempt->job && attempt->deletion == DELETE_NONE &&
        (must_stop_pod || (over && attempt->spec->remove))) {
        attempt->deletion = DELETE_SENT;
        jx_kube_delete_job(&attempt->job_call, &attempt->group->namespace, job_name(attempt),
                           on_job_deleted, attempt);
    }

    if (attempt->stop == STOP_FORCED && pod_is_stopping(attempt)) {
        abandon_clean_up(attempt);
    } else if (over && !attempt->job_call) {
        /* Whoever stops a job expects its cards to be free afterwards, so wait for the pod. */
        if (pod_is_stopping(attempt))
            limit_clean_up(attempt);
        else
            report_and_free(attempt);
    }
}

JxAttemptGroup *jx_attempt_group_new(JxKube *kube, const char *namespace, JxLogPool *logs,
                                     const char *client_id, bool resume)
{
    JxAttemptGroup *group = g_new(JxAttemptGroup, 1);
    *group = (JxAttemptGroup){.namespace = {kube, g_strdup(namespace)},
                              .logs = logs,
                              .client_id = client_id,
                              .attempts = g_hash_table_new(g_str_hash, g_str_equal)};
    g_autofree char *selector = resume ? g_strdup(JX_LABEL_MANAGER "=jobexec")
                                       : g_strconcat(JX_LABEL_CLIENT_ID "=", client_id, NULL);
    group->watch = jx_pod_watch_new(&group->namespace, selector,
                                    &(JxPodWatchEvents){on_pod_changed, on_watch_trouble}, group);
    return group;
}

void jx_attempt_group_free(JxAttemptGroup *group)
{
    jx_pod_watch_free(group->watch);
    g_hash_table_unref(group->attempts);
    g_free((char *)group->namespace.name);
    g_free(group);
}
