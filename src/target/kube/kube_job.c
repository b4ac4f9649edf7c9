#include "target/kube/kube_job.h"

#include "base/text.h"
#include "base/units.h"
#include "target/kube/deadline.h"
#include "target/kube/manifest.h"
#include "target/kube/pending.h"
#include "target/kube/pod_outputs.h"
#include "target/kube/removal.h"

#include <string.h>

enum {
    QUOTA_RETRY_MS = 2000,
};

#define LISTED_AT "jobexec/listed-at"

static void create(void *data);

static void schedule(JxKubeJob *job)
{
    jx_after(&job->next, 0, job->changed, job->data);
}

const char *jx_kube_job_name(const JxKubeJob *job)
{
    return jx_json_string(job->object ? job->object : job->manifest, "metadata.name");
}

static void notify(const JxKubeJob *job, const char *what, const char *why)
{
    g_autofree char *text = g_strconcat(what, ": ", why, NULL);
    jx_sandbox_notice(job->sandbox, text);
}

/* Only the first error counts. */
static void fail(JxKubeJob *job, const char *what, const GError *error)
{
    if (!job->error) {
        job->error = g_error_copy(error);
        g_prefix_error(&job->error, "%s", what);
    }
    schedule(job);
}

static void give_up(const JxProcessEnd *end, void *job)
{
    g_autoptr(GError) error = jx_error_of_end(end);
    fail(job, "", error);
}

static void set_attempt(JxKubeJob *job, const char *attempt)
{
    if (job->attempt)
        g_hash_table_remove(job->group->jobs, job->attempt);
    g_free(job->attempt);
    job->attempt = g_strdup(attempt);
    if (attempt)
        g_hash_table_insert(job->group->jobs, job->attempt, job);
}

void jx_kube_job_set_recorded(JxKubeJob *job, bool recorded)
{
    JxResource *old = jx_sandbox_resource(job->sandbox, JX_RESOURCE_PROCESSES);
    if (recorded)
        jx_sandbox_record(
            job->sandbox, JX_RESOURCE_PROCESSES,
            jx_removal_details(&job->group->namespace, job->object ? job->object : job->manifest),
            -1);
    jx_record_drop(job->sandbox->request.record, old);
}

/* Its pods */

static void update_pending(JxKubeJob *job)
{
    const JxPod *slowest = job->pods;
    for (const JxPod *pod = job->pods; pod < job->pods + job->count; pod++) {
        if (!pod->object || pod->status.stage < slowest->status.stage)
            slowest = pod;
        if (!pod->object)
            return;
    }
    g_auto(JxPodStatus) services = jx_services_status(slowest->object);
    bool awaits_service =
        slowest->status.stage == JX_POD_RUNNING && services.stage == JX_POD_STARTING;
    jx_pending_update(job->pending, slowest->object, awaits_service ? &services : &slowest->status);
}

static void update_pod(const json_t *object, bool gone, void *data)
{
    const JxJobGroup *group = data;
    const char *attempt = jx_kube_label(object, JX_LABEL_ATTEMPT);
    const char *name = jx_json_string(object, "metadata.name");
    JxKubeJob *job = attempt && name ? g_hash_table_lookup(group->jobs, attempt) : NULL;
    if (!job || !job->object || jx_pod_rank(object) >= job->count)
        return;
    JxPod *pod = &job->pods[jx_pod_rank(object)];
    if (pod->status.stage == JX_POD_ENDED || (pod->name && !g_str_equal(pod->name, name)))
        return;
    json_t *old = pod->object;
    jx_pod_status_clear(&pod->status);
    *pod = (JxPod){json_incref((json_t *)object), name, jx_pod_status(object, gone)};
    json_decref(old);
    if (job->pending)
        update_pending(job);
    schedule(job);
}

static void on_watch_trouble(const GError *error, void *data)
{
    const JxJobGroup *group = data;
    g_autofree char *limit = jx_format_duration(JX_KUBE_RETRY_MS);
    g_autofree char *plan = g_strconcat("asking again for up to ", limit, NULL);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, group->jobs);
    for (void *job; g_hash_table_iter_next(&iterator, NULL, &job);) {
        if (error)
            fail(job, "", error);
        else
            notify(job, "the cluster is busy or out of reach", plan);
    }
}

/* Creating it, and what it owns */

static void on_owned_created(const JxReply *reply, void *job)
{
    if (reply->error && reply->status != 409)
        fail(job, "cannot create the job's Secret or Service: ", reply->error);
}

static void on_program_created(const JxReply *reply, void *data)
{
    JxKubeJob *job = data;
    if (reply->status == 403 || reply->status == 413 || reply->status == 422) {
        job->lacks_program = g_strdup(reply->error->message);
        schedule(job);
    } else {
        on_owned_created(reply, job);
    }
}

static void follow(JxKubeJob *job, json_t *object)
{
    const JxNamespace *namespace = &job->group->namespace;
    JxSandbox *sandbox = job->sandbox;
    job->state = JX_JOB_EXISTS;
    job->object = json_incref(object);
    job->life = job->plan.life = jx_manifest_life(object);
    job->group->has_job = true;
    /* A pod that needs nothing more from us runs on, for --resume. */
    bool needs_us = !job->plan.spec->resume_key || job->life == JX_POD_ATTENDED ||
                    (job->life == JX_POD_COLLECTED && !jx_kube_job_listing(job));
    jx_kube_job_set_recorded(job, needs_us || sandbox->state == JX_SANDBOX_CLOSING);
    schedule(job);
    if (!job->pending)
        return;

    json_t *owned[] = {jx_manifest_program(&job->plan, object),
                       jx_manifest_secret(&job->plan, object),
                       jx_manifest_service(&job->plan, object)};
    for (size_t i = 0; i < G_N_ELEMENTS(owned); i++) {
        if (owned[i])
            jx_kube_create(&job->owned_calls[i], namespace, owned[i],
                           i ? on_owned_created : on_program_created, job);
        json_decref(owned[i]);
    }
    job->deadline = jx_deadline_new(namespace, job->plan.spec, object, job->is_adopted,
                                    &sandbox->observer, sandbox->data);
    jx_pending_follow(job->pending, object);
    jx_pod_watch_replay(job->group->watch, JX_LABEL_ATTEMPT, job->attempt);
}

static bool is_ours(const json_t *object)
{
    return jx_json_string(object, "metadata.name") && jx_kube_label(object, JX_LABEL_ATTEMPT);
}

static void on_job(const JxReply *reply, void *data)
{
    JxKubeJob *job = data;
    if (!reply->error && is_ours(reply->json) &&
        g_str_equal(jx_kube_label(reply->json, JX_LABEL_ATTEMPT), job->attempt)) {
        follow(job, reply->json);
        return;
    }
    g_autoptr(GError) taken =
        g_error_new(JX_ERROR, JX_ERROR_CONFLICT,
                    "another Job is named %s; delete it, or change --name", jx_kube_job_name(job));
    if (reply->status && reply->status < 500)
        jx_kube_job_set_recorded(job, false);
    fail(job, reply->status && reply->status != 401 ? "cannot create the Job: " : "",
         reply->error ? reply->error : taken);
}

/* A quota that has accepted one of our Jobs will have room again when that Job ends. Any other
 * quota may never have room, so it is asked only once more. */
static bool waits_for_quota(const JxKubeJob *job, const JxReply *reply)
{
    return reply->status == 403 && strstr(reply->error->message, "exceeded quota") &&
           (job->group->has_job || job->state == JX_JOB_CREATING) && job->pending;
}

static void on_created(const JxReply *reply, void *data)
{
    JxKubeJob *job = data;
    if (reply->status == 409) {
        /* An earlier request whose reply was lost may have made the Job. Its label will tell. */
        jx_kube_get_job(&job->call, &job->group->namespace, jx_kube_job_name(job), on_job, job);
    } else if (waits_for_quota(job, reply)) {
        job->state = JX_JOB_OVER_QUOTA;
        jx_pending_hold(job->pending, reply->error->message);
        jx_after(&job->quota_retry, QUOTA_RETRY_MS, create, job);
    } else {
        on_job(reply, job);
    }
}

static void create(void *data)
{
    JxKubeJob *job = data;
    if (!job->pending) {
        schedule(job);
        return;
    }
    jx_kube_job_set_recorded(job, true);
    jx_kube_create_job(&job->call, &job->group->namespace, job->manifest, on_created, job);
}

static void on_predecessor_deleted(const JxReply *reply, void *job)
{
    if (reply->error && reply->status != 404 && reply->status != 409)
        fail(job, "cannot delete the Job that is to be replaced: ", reply->error);
    else
        create(job);
}

static void delete_object(JxKubeJob *job, const json_t *object, JxReplied done)
{
    jx_kube_delete_job(&job->call, &job->group->namespace, jx_json_string(object, "metadata.name"),
                       jx_json_string(object, "metadata.uid"), done, job);
}

static json_t *newest_of(const json_t *objects)
{
    json_t *newest = NULL;
    for (size_t i = 0; i < json_array_size(objects); i++) {
        json_t *object = json_array_get(objects, i);
        if (is_ours(object) && !jx_json_string(object, "metadata.deletionTimestamp") &&
            g_strcmp0(jx_json_string(object, "metadata.creationTimestamp"),
                      jx_json_string(newest, "metadata.creationTimestamp")) >= 0)
            newest = object;
    }
    return newest;
}

/* An earlier run's Job is followed if it still runs or has succeeded, and else replaced. */
static void on_earlier_jobs(const JxReply *reply, void *data)
{
    JxKubeJob *job = data;
    json_t *object = newest_of(json_object_get(reply->json, "items"));
    if (reply->error) {
        fail(job, "cannot look for a Job to resume: ", reply->error);
    } else if (!object) {
        create(job);
    } else if (jx_json_integer(object, "status.failed") ||
               jx_manifest_life(object) == JX_POD_ATTENDED) {
        delete_object(job, object, on_predecessor_deleted);
    } else {
        set_attempt(job, jx_kube_label(object, JX_LABEL_ATTEMPT));
        job->is_adopted = true;
        notify(job, "attached to the Job of an earlier run",
               jx_json_string(object, "metadata.name"));
        follow(job, object);
    }
}

/* Its life */

static bool begin(JxKubeJob *job)
{
    JxSandbox *sandbox = job->sandbox;
    g_autofree char *attempt = jx_random_hex(JX_ID_DIGITS);
    set_attempt(job, attempt);
    job->state = JX_JOB_CREATING;
    job->life = job->plan.life;
    job->pods = g_new0(JxPod, job->count);
    job->pending = jx_pending_new(&job->group->namespace, job->plan.spec, &sandbox->observer,
                                  sandbox->data, give_up, job);
    job->manifest = jx_manifest_job(&job->plan, job->group->client_id, attempt, &job->error);
    if (!job->manifest)
        schedule(job);
    return job->manifest != NULL;
}

static void forget(JxKubeJob *job)
{
    jx_kube_job_end_wait(job, false);
    jx_kube_call_clear(&job->call);
    for (size_t i = 0; i < G_N_ELEMENTS(job->owned_calls); i++)
        jx_kube_call_clear(&job->owned_calls[i]);
    g_clear_pointer(&job->deadline, jx_deadline_free);
    for (JxPod *pod = job->pods; pod < job->pods + job->count; pod++) {
        json_decref(pod->object);
        jx_pod_status_clear(&pod->status);
    }
    g_clear_pointer(&job->pods, g_free);
    g_clear_pointer(&job->object, json_decref);
    g_clear_pointer(&job->manifest, json_decref);
    g_clear_pointer(&job->lacks_program, g_free);
    g_clear_error(&job->error);
    job->is_adopted = false;
}

JxKubeJob *jx_kube_job_new(JxJobGroup *group, JxSandbox *sandbox, const JxPodPlan *plan,
                           bool resumes, JxCallback changed, void *data)
{
    JxKubeJob *job = g_new(JxKubeJob, 1);
    *job = (JxKubeJob){group,
                       .count = MAX(plan->spec->cluster.nodes, 1),
                       .sandbox = sandbox,
                       .plan = *plan,
                       .changed = changed,
                       .data = data};
    jx_pod_watch_retry(group->watch);
    if (!begin(job))
        return job;
    g_autofree char *label = jx_resume_label(plan->spec);
    if (resumes)
        jx_kube_list_jobs(&job->call, &group->namespace, JX_LABEL_RESUME, label, on_earlier_jobs,
                          job);
    else
        create(job);
    return job;
}

void jx_kube_job_make_plain(JxKubeJob *job)
{
    json_auto_t *old = json_incref(job->object);
    jx_kube_job_set_recorded(job, true);
    forget(job);
    job->plan.life = JX_POD_PLAIN;
    if (begin(job))
        delete_object(job, old, on_predecessor_deleted);
}

void jx_kube_job_free(JxKubeJob *job)
{
    if (!job)
        return;
    forget(job);
    set_attempt(job, NULL);
    jx_source_clear(&job->next);
    g_free(job);
}

void jx_kube_job_end_wait(JxKubeJob *job, bool runs)
{
    g_clear_pointer(&job->pending, jx_pending_free);
    jx_source_clear(&job->quota_retry);
    /* With a supervisor, the results may take long to come back after the time-out. */
    if (runs && job->deadline && job->life == JX_POD_PLAIN)
        jx_deadline_job_runs(job->deadline);
}

bool jx_kube_job_is_busy(const JxKubeJob *job)
{
    return job->call != NULL;
}

void jx_kube_job_freeze(JxKubeJob *job)
{
    jx_kube_call_clear(&job->call);
}

/* After a failure the record still has it. */
static void on_deleted(const JxReply *reply, void *job)
{
    if (!reply->error)
        jx_kube_job_set_recorded(job, false);
    schedule(job);
}

void jx_kube_job_delete(JxKubeJob *job)
{
    if (job->state != JX_JOB_EXISTS)
        return;
    job->state = JX_JOB_DELETED;
    jx_kube_job_set_recorded(job, true);
    delete_object(job, job->object, on_deleted);
}

static void on_noted(const JxReply *reply, void *data)
{
    JxKubeJob *job = data;
    if (reply->error)
        notify(job, "this job cannot run on for --resume", reply->error->message);
    else if (job->sandbox->state != JX_SANDBOX_CLOSING)
        jx_kube_job_set_recorded(job, false);
    schedule(job);
}

void jx_kube_job_note_listing(JxKubeJob *job, gint64 listed_at)
{
    json_auto_t *patch = json_pack("{s{s{so}}}", "metadata", "annotations", LISTED_AT,
                                   json_sprintf("%" G_GINT64_FORMAT, listed_at));
    jx_kube_patch_job(&job->call, &job->group->namespace, jx_kube_job_name(job), patch, on_noted,
                      job);
}

gint64 jx_kube_job_listing(const JxKubeJob *job)
{
    const char *text = json_string_value(
        json_object_get(jx_json_at(job->object, "metadata.annotations"), LISTED_AT));
    return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

JxJobGroup *jx_job_group_new(JxKube *kube, const char *namespace, JxLogPool *logs,
                             const char *client_id, bool resumes)
{
    JxJobGroup *group = g_new(JxJobGroup, 1);
    *group = (JxJobGroup){{kube, g_strdup(namespace)},
                          logs,
                          client_id,
                          .jobs = g_hash_table_new(g_str_hash, g_str_equal)};
    g_autofree char *selector = resumes ? g_strdup(JX_LABEL_MANAGER "=jobexec")
                                        : g_strconcat(JX_LABEL_CLIENT_ID "=", client_id, NULL);
    group->watch = jx_pod_watch_new(&group->namespace, selector,
                                    &(JxPodWatchEvents){update_pod, on_watch_trouble}, group);
    return group;
}

void jx_job_group_free(JxJobGroup *group)
{
    jx_pod_watch_free(group->watch);
    g_hash_table_unref(group->jobs);
    g_free((char *)group->namespace.name);
    g_free(group);
}
