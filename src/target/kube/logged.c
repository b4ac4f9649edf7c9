/* An event only changes the state and schedules advance(), so the reader of the output may call
 * stop or pause from any of its callbacks. */
#include "target/kube/logged.h"

#include "spec/pod_template.h"
#include "target/kube/manifest.h"
#include "target/kube/pod_outputs.h"

#include <signal.h>
#include <string.h>

enum {
    CLEAN_UP_MS = 15 * 1000,
    LOST_NODE_MS = 30 * 1000,
    /* A node adds about this to each line. Its log is rotated at 10 MiB by default, and one that is
     * written fast can lose its end. */
    LINE_OVERHEAD = 40,
    SAFE_LOG_SIZE = 256 * 1024,
};

struct JxLogged {
    JxKubeJob *job;
    JxProcessEvents events;
    void *data;
    JxPodLog *log; /* NULL once it has ended */
    char *problem; /* why output may be missing */
    guint64 bytes, lines;
    gint64 stopped_at; /* 0 unless we stopped it while it ran */
    bool is_finishing, is_overdue;
    JxSource *next, *limit;
};

static void advance(void *data);

void jx_logged_update(JxLogged *self)
{
    jx_after(&self->next, 0, advance, self);
}

static void on_output(const char *bytes, size_t length, void *data)
{
    JxLogged *self = data;
    self->bytes += length;
    for (const char *at = bytes; (at = memchr(at, '\n', bytes + length - at)); at++)
        self->lines++;
    self->events.output(JX_STDOUT, bytes, length, self->data);
}

static void on_log_ended(const char *problem, void *data)
{
    JxLogged *self = data;
    self->problem = g_strdup(problem);
    g_clear_pointer(&self->log, jx_pod_log_free);
    jx_logged_update(self);
}

static void on_overdue(void *data)
{
    JxLogged *self = data;
    self->is_overdue = true;
    advance(self);
}

/* Only a supervisor knows how much the job wrote. */
static char *explain_loss(const JxLogged *self, const JxPodSummary *summary)
{
    if (summary->is_there && summary->lines > self->lines)
        return g_strdup_printf("the node's log has %" G_GUINT64_FORMAT " of its %" G_GUINT64_FORMAT
                               " lines",
                               self->lines, summary->lines);
    if (self->stopped_at || self->job->error)
        return NULL;
    if (self->problem || self->log)
        return g_strdup(self->log ? "the cluster was too slow to send it" : self->problem);
    bool is_doubtful = self->bytes + (self->lines * LINE_OVERHEAD) > SAFE_LOG_SIZE ||
                       (self->job->is_adopted && !self->bytes);
    return !summary->is_there && is_doubtful
               ? g_strdup(
                     "it came from the node's log, which can lose lines of a long output unnoticed")
               : NULL;
}

static void report(JxLogged *self)
{
    const JxKubeJob *job = self->job;
    const JxPodStatus *status = &job->pods->status;
    g_autofree char *loss = explain_loss(self, &status->summary);
    g_autofree char *text = g_strconcat("the job's output may be incomplete: ", loss, NULL);
    if (loss)
        jx_sandbox_notice(job->sandbox, text);

    const char *outputs = job->plan.spec->resume_key ? status->summary.outputs : NULL;
    g_autoptr(GBytes) file =
        outputs ? jx_outputs_decrypt(job->plan.spec, job->attempt, outputs) : NULL;
    JxProcessEnd end = {status->exit_code, .failure = status->reason, .final = status->final,
                        .output_file = file};
    if (self->stopped_at) {
        end = (JxProcessEnd){JX_EXIT_SIGNAL + SIGKILL, .stopped_by = JX_STOPPED_BY_CALLER};
        if (status->stage != JX_POD_ENDED && !jx_kube_job_is_busy(job))
            jx_sandbox_notice(
                job->sandbox,
                "its node is still stopping the pod, and kills it after --stop-timeout");
    } else if (status->stage != JX_POD_ENDED) {
        end = (JxProcessEnd){
            JX_EXIT_FAILURE, .lost = true,
            .failure = job->error ? job->error->message
                                  : "the pod was evicted or deleted, and its node does not answer"};
    } else if (status->summary.has_outputs && !outputs && !end.code) {
        end =
            (JxProcessEnd){JX_EXIT_FAILURE,
                           .failure = "the job's outputs are lost: it ran on without jobexec, and "
                                      "then its pod keeps only 2,800 bytes of them"};
    }
    jx_pod_log_free(self->log);
    jx_source_clear(&self->next);
    jx_source_clear(&self->limit);
    self->events.ended(&end, self->data);
    g_free(self->problem);
    g_free(self);
}

static void advance(void *data)
{
    JxLogged *self = data;
    const JxPod *pod = self->job->pods;
    if (pod->status.stage == JX_POD_ENDED && !self->is_finishing) {
        self->is_finishing = true;
        if (!self->stopped_at)
            jx_source_clear(&self->limit);
        jx_pod_log_finish(self->log);
    } else if (!self->is_finishing && !self->limit &&
               jx_json_string(pod->object, "metadata.deletionTimestamp")) {
        gint64 grace = jx_json_integer(pod->object, "metadata.deletionGracePeriodSeconds");
        jx_after(&self->limit, (CLAMP(grace, 0, G_MAXINT) * 1000) + LOST_NODE_MS, on_overdue, self);
    }
    if (!self->log || self->is_overdue || (self->job->error && !self->is_finishing))
        report(self);
}

/* Kubernetes has one way to signal a pod: deletion, which sends the image's stop signal and later
 * SIGKILL. A node does not shorten a grace period that has begun. */
static void stop(void *data, int signal, gint64 grace_ms)
{
    JxLogged *self = data;
    if (!self->stopped_at && self->job->pods->status.stage != JX_POD_ENDED) {
        self->stopped_at = jx_now();
        jx_kube_job_delete(self->job);
    }
    gint64 grace_ends = self->stopped_at + (jx_manifest_grace(self->job->plan.spec) * 1000);
    if (signal == SIGKILL)
        jx_after(&self->limit, grace_ends - jx_now() > CLEAN_UP_MS ? 0 : CLEAN_UP_MS, on_overdue,
                 self);
}

static void set_paused(void *data, bool paused)
{
    const JxLogged *self = data;
    if (self->log)
        jx_pod_log_pause(self->log, paused);
}

static gint64 heard_until(void *data)
{
    const JxLogged *self = data;
    return self->log ? jx_pod_log_heard_until(self->log) : 0;
}

JxSandboxProcess jx_logged_process(JxLogged *self)
{
    static const struct JxSandboxProcessOps ops = {stop, .pause = set_paused,
                                                   .heard_until = heard_until};
    return (JxSandboxProcess){&ops, self};
}

JxLogged *jx_logged_new(JxKubeJob *job, const JxProcessEvents *events, void *data)
{
    JxLogged *self = g_new(JxLogged, 1);
    *self = (JxLogged){job, *events, data};
    self->log = jx_pod_log_new(&job->group->namespace, job->group->logs, job->pods->name,
                               JX_CONTAINER_NAME, &(JxPodLogEvents){on_output, on_log_ended}, self);
    jx_logged_update(self);
    return self;
}
