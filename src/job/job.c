#include "job/job.h"

#include "base/files.h"
#include "base/loop.h"
#include "base/text.h"
#include "base/units.h"
#include "job/sweep.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FAULT_RETRY_MS = 1000, /* a failed job is tried again at once, a failing engine after this */
    IDLE_POLL_MS = 20,
};

typedef struct {
    JxJob *job;
    JxStream stream;
    JxMaskStream *mask;
} Channel;

struct JxJob {
    JxBackend *backend;
    JxSpec *spec;
    JxMasker *masker;
    JxObserver observer;
    JxJobDone done;
    void *data;
    Channel channels[2];

    void *attempt; /* NULL before the first, and between two */
    unsigned attempts;
    JxSource *next, *timeout, *idle, *grace;
    gint64 last_output;
    bool paused, stopping, has_cidfile;
    int cancel_signal;
    char *expiry; /* which time-out has ended this attempt */
};

static void notify(const char *text, void *data)
{
    JxJob *job = data;
    g_autofree char *masked = jx_masker_apply(job->masker, text);
    job->observer.notice(masked, job->data);
}

static void finish(JxJob *job, JxJobResult result)
{
    g_autofree char *reason = result.reason ? jx_masker_apply(job->masker, result.reason) : NULL;
    result.reason = reason;
    result.attempts = job->attempts;
    struct stat status;
    if (job->has_cidfile && stat(job->spec->cidfile, &status) == 0 && status.st_size == 0)
        unlink(job->spec->cidfile);
    job->done(&result, job->data);

    jx_source_clear(&job->next);
    jx_mask_stream_free(job->channels[0].mask);
    jx_mask_stream_free(job->channels[1].mask);
    jx_spec_free(job->spec);
    g_free(job->expiry);
    g_free(job);
}

static void finish_cancelled(JxJob *job)
{
    g_autofree char *name = jx_format_signal(job->cancel_signal);
    g_autofree char *reason = job->cancel_signal == SIGPIPE
                                  ? g_strdup("stopped, since nobody reads its output any more")
                                  : g_strconcat("cancelled by ", name, NULL);
    finish(job, (JxJobResult){JX_EXIT_SIGNAL + job->cancel_signal, reason, .cancelled = true});
}

static void kill_attempt(void *data)
{
    JxJob *job = data;
    jx_source_clear(&job->grace);
    job->backend->stop(job->attempt, SIGKILL);
}

static void stop_attempt(JxJob *job, int signal)
{
    job->stopping = true;
    jx_source_clear(&job->timeout);
    jx_source_clear(&job->idle);
    jx_after(&job->grace, job->spec->stop_timeout_ms, kill_attempt, job);
    job->backend->stop(job->attempt, signal);
}

static void on_timeout(void *data)
{
    JxJob *job = data;
    g_autofree char *limit = jx_format_duration(job->spec->timeout_ms);
    job->expiry = g_strdup_printf("timed out after %s (--timeout)", limit);
    stop_attempt(job, 0);
}

static void check_idle(void *data)
{
    JxJob *job = data;
    const JxBackend *backend = job->backend;
    gint64 heard = backend->heard_until ? backend->heard_until(job->attempt) : jx_now();
    gint64 silence = job->paused ? 0 : MAX(heard - job->last_output, 0);
    gint64 left = job->spec->idle_timeout_ms - silence;
    if (left > 0) {
        jx_after(&job->idle, MAX(left, IDLE_POLL_MS), check_idle, job);
        return;
    }
    g_autofree char *limit = jx_format_duration(job->spec->idle_timeout_ms);
    job->expiry = g_strdup_printf("timed out: no output for %s (--idle-timeout)", limit);
    stop_attempt(job, 0);
}

static void on_masked(const char *bytes, size_t length, void *data)
{
    const Channel *channel = data;
    channel->job->observer.output(channel->stream, bytes, length, channel->job->data);
}

static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    JxJob *job = data;
    job->last_output = jx_now();
    jx_mask_stream_write(job->channels[stream == JX_STDERR].mask, bytes, length);
}

static void on_phase(JxPhase phase, void *data)
{
    JxJob *job = data;
    if (phase == JX_PHASE_RUNNING && !job->stopping) {
        job->last_output = jx_now();
        if (job->spec->timeout_ms && !job->timeout)
            jx_after(&job->timeout, job->spec->timeout_ms, on_timeout, job);
        if (job->spec->idle_timeout_ms)
            check_idle(job);
    }
    job->observer.phase(phase, job->data);
}

static void on_devices(const char *const *names, void *data)
{
    const JxJob *job = data;
    job->observer.devices(names, job->data);
}

static void on_pull(const struct JxPullProgress *progress, void *data)
{
    const JxJob *job = data;
    job->observer.pull(progress, job->data);
}

static void on_image(const char *id, void *data)
{
    const JxJob *job = data;
    job->observer.image(id, job->data);
}

static void begin_attempt(void *data);

static void retry(JxJob *job, const JxJobResult *result)
{
    g_autofree char *code = g_strdup_printf("exit code %d", result->exit_code);
    g_autofree char *text =
        g_strdup_printf("attempt %u of %u failed (%s); trying again", job->attempts,
                        job->spec->retries + 1, result->reason ? result->reason : code);
    jx_after(&job->next, result->exit_code == JX_EXIT_FAILURE ? FAULT_RETRY_MS : 0, begin_attempt,
             job);
    notify(text, job);
}

static void on_ended(const JxAttemptEnd *end, void *data)
{
    JxJob *job = data;
    job->attempt = NULL;
    jx_source_clear(&job->timeout);
    jx_source_clear(&job->idle);
    jx_source_clear(&job->grace);
    jx_mask_stream_flush(job->channels[0].mask);
    jx_mask_stream_flush(job->channels[1].mask);

    JxJobResult result = {end->exit_code, end->reason};
    if (job->expiry && !end->before_stop)
        result = (JxJobResult){JX_EXIT_TIMEOUT, job->expiry, .timed_out = true};
    if (job->cancel_signal && job->stopping && !end->before_stop)
        finish_cancelled(job);
    else if (result.exit_code && !end->final && !job->cancel_signal &&
             job->attempts <= job->spec->retries)
        retry(job, &result);
    else
        finish(job, result);
}

/* As with Docker, the file is taken before anything is created, and is never an old one. */
static bool take_cidfile(JxJob *job, GError **error)
{
    const char *path = job->spec->cidfile;
    if (!path || job->has_cidfile)
        return true;
    JX_AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    job->has_cidfile = fd >= 0;
    return job->has_cidfile || jx_fail_errno(error, "--cidfile: cannot create %s", path);
}

static void begin_attempt(void *data)
{
    static const JxObserver observer = {on_output, notify, on_phase, on_devices, on_pull, on_image};
    JxJob *job = data;
    g_autoptr(GError) error = NULL;
    if (job->cancel_signal) {
        finish_cancelled(job);
        return;
    }
    job->attempts++;
    if (!take_cidfile(job, &error)) {
        finish(job, (JxJobResult){JX_EXIT_FAILURE, error->message});
        return;
    }
    job->stopping = false;
    g_clear_pointer(&job->expiry, g_free);
    job->attempt = job->backend->start(job->backend, job->spec, &observer, on_ended, job);
    if (job->paused)
        job->backend->pause(job->attempt, true);
}

void jx_job_mask_secrets(const JxSpec *spec, JxMasker *masker)
{
    for (guint i = 0; i < spec->secrets->len; i++)
        jx_masker_add(masker, strchr(spec->secrets->pdata[i], '=') + 1);
}

JxJob *jx_job_start(JxBackend *backend, JxSpec *spec, JxMasker *masker, const JxObserver *observer,
                    JxJobDone done, void *data)
{
    JxJob *job = g_new(JxJob, 1);
    *job = (JxJob){backend, spec, masker, jx_observer_complete(observer), done, data};
    for (int i = 0; i < 2; i++) {
        Channel *channel = &job->channels[i];
        *channel = (Channel){job, JX_STDOUT + i, jx_mask_stream_new(masker, on_masked, channel)};
    }
    jx_job_mask_secrets(spec, masker);
    /* A later attempt may take the name from this job's own kept container, and from no other. */
    if (spec->retries && spec->name) {
        g_autofree char *token = jx_random_hex(16);
        json_object_set_new(jx_json_ensure_object(spec->request, "Labels"), JX_LABEL_JOB,
                            json_string(token));
    }
    jx_after(&job->next, 0, begin_attempt, job);
    return job;
}

void jx_job_cancel(JxJob *job, int signal)
{
    bool again = job->cancel_signal != 0;
    if (!again)
        job->cancel_signal = signal;
    if (!job->attempt)
        jx_after(&job->next, 0, begin_attempt, job);
    else if (again)
        kill_attempt(job);
    else if (!job->stopping)
        stop_attempt(job, signal == SIGPIPE ? 0 : signal);
}

void jx_job_signal(JxJob *job, int signal)
{
    if (job->attempt && job->backend->signal)
        job->backend->signal(job->attempt, signal);
}

void jx_job_pause(JxJob *job, bool paused)
{
    if (paused == job->paused)
        return;
    job->paused = paused;
    job->last_output = jx_now();
    if (job->attempt)
        job->backend->pause(job->attempt, paused);
}

void jx_job_resize(JxJob *job, JxWindow window)
{
    job->spec->window = window;
    if (job->attempt && job->backend->resize)
        job->backend->resize(job->attempt, window);
}
