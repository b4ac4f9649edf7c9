/* A job's life. Each attempt opens a sandbox, runs the command in it, and closes it:
 *
 *     BETWEEN_ATTEMPTS --> OPENING --> READY --> RUNNING --> CLOSING --> done
 *            ^                |          |                    ^   |
 *            |                +----------+--------------------+   |    an error, or a cancel
 *            +----------------------------------------------------+    a retry
 */
#include "job/job.h"

#include "base/files.h"
#include "base/units.h"
#include "job/execution.h"
#include "sandbox/pool.h"
#include "sandbox/targets.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FAULT_RETRY_MS = 1000, /* a failed job is tried again at once, a failing engine after this */
    IDLE_POLL_MS = 20,
};

typedef enum {
    BETWEEN_ATTEMPTS,
    OPENING,
    READY, /* the sandbox is open, but the job is paused */
    RUNNING,
    CLOSING,
} State;

typedef struct {
    JxJob *job;
    JxStream stream;
    JxMaskStream *mask;
} Channel;

struct JxJob {
    JxTargets *targets;
    JxSpec *spec;
    JxMasker *masker;
    JxObserver observer;
    JxJobDone done;
    void *data;
    Channel channels[2];
    JxRecord *record;

    State state;
    unsigned attempts;
    gint64 began_ms, ended_ms;
    int cancel_signal;
    bool paused, has_cidfile;
    JxSource *next;

    /* The present attempt. */
    JxSandbox *sandbox;
    JxPoolUser *pool_user; /* if the sandbox is shared */
    JxExecution *execution;
    JxTimeLimit timeout;
    JxSource *idle;
    gint64 last_output;
    bool idle_is_due;
    char *expiry; /* says which time-out has run out */
    JxVerdict verdict;
};

static void begin_attempt(void *data);
static void run_command(void *data);
static void close_sandbox(JxJob *job, JxVerdict verdict);
static void end_attempt(void *data);
static void finish(JxJob *job, JxJobResult result);

/* What the job tells its observer */

static void on_notice(const char *text, void *data)
{
    const JxJob *job = data;
    g_autofree char *masked = jx_masker_apply(job->masker, text);
    job->observer.notice(masked, job->data);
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

/* Time-outs */

static void time_out(JxJob *job, const char *what, gint64 limit_ms, const char *option)
{
    g_autofree char *limit = jx_format_duration(limit_ms);
    if (!job->expiry && !job->cancel_signal)
        job->expiry = g_strdup_printf("%s %s (%s)", what, limit, option);
    jx_execution_stop(job->execution, 0);
}

static void on_timeout(void *data)
{
    JxJob *job = data;
    time_out(job, "timed out after", job->spec->timeout_ms, "--timeout");
}

static void check_idle(void *data)
{
    JxJob *job = data;
    gint64 heard = jx_execution_heard_until(job->execution);
    gint64 left = job->spec->idle_timeout_ms - (job->paused ? 0 : MAX(heard - job->last_output, 0));
    /* The limit must be found passed twice in a row. If jobexec was suspended, output may be
     * waiting, and is read between the two checks. */
    bool was_warned = job->idle_is_due;
    job->idle_is_due = left <= 0;
    if (job->idle_is_due && was_warned)
        time_out(job, "timed out: no output for", job->spec->idle_timeout_ms, "--idle-timeout");
    else
        jx_after(&job->idle, MAX(left, IDLE_POLL_MS), check_idle, job);
}

static void on_phase(JxPhase phase, void *data)
{
    JxJob *job = data;
    if (phase == JX_PHASE_RUNNING) {
        job->last_output = jx_now();
        jx_time_limit_start(&job->timeout);
        if (job->spec->idle_timeout_ms)
            check_idle(job);
    }
    /* A job that will be tried again needs cards again. */
    if (phase != JX_PHASE_CLEANING_UP || !job->verdict.exit_code ||
        job->attempts > job->spec->retries)
        job->observer.phase(phase, job->data);
}

/* 1. The start */

void jx_job_mask_secrets(const JxSpec *spec, JxMasker *masker)
{
    for (guint i = 0; i < spec->secrets->len; i++)
        jx_masker_add(masker, strchr(spec->secrets->pdata[i], '=') + 1);
}

JxJob *jx_job_start(JxTargets *targets, JxSpec *spec, JxMasker *masker, const JxObserver *observer,
                    JxJobDone done, void *data)
{
    JxJob *job = g_new(JxJob, 1);
    *job = (JxJob){targets,
                   spec,
                   masker,
                   jx_observer_complete(observer),
                   done,
                   data,
                   .record = jx_record_new(targets->records),
                   .timeout = {spec->timeout_ms, on_timeout, job}};
    for (int i = 0; i < 2; i++) {
        Channel *channel = &job->channels[i];
        *channel = (Channel){job, JX_STDOUT + i, jx_mask_stream_new(masker, on_masked, channel)};
    }
    jx_job_mask_secrets(spec, masker);
    jx_after(&job->next, 0, begin_attempt, job);
    return job;
}

/* 2. An attempt opens its sandbox */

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

static void on_opened(const GError *error, void *data)
{
    JxJob *job = data;
    if (error) {
        close_sandbox(job, jx_verdict_of_error(error));
        return;
    }
    job->state = READY;
    run_command(job);
}

static void on_shared_sandbox(JxSandbox *sandbox, const GError *error, void *data)
{
    JxJob *job = data;
    job->sandbox = sandbox;
    if (sandbox && sandbox->devices)
        on_devices(sandbox->devices, job);
    if (job->state == OPENING)
        on_opened(error, job);
}

static void begin_attempt(void *data)
{
    static const JxObserver observer = {
        .notice = on_notice, .phase = on_phase, .devices = on_devices, .pull = on_pull};
    JxJob *job = data;
    const JxSpec *spec = job->spec;
    g_autoptr(GError) error = NULL;
    job->attempts++;
    if (!take_cidfile(job, &error)) {
        finish(job, (JxJobResult){JX_EXIT_FAILURE, error->message});
        return;
    }
    job->state = OPENING;
    if (jx_pool_suits(spec)) {
        job->pool_user = jx_pool_enter(job->targets, spec, &observer, on_shared_sandbox, job);
        return;
    }
    JxSandboxRequest request = {jx_target_of(spec),
                                JX_USE_JOB,
                                spec,
                                job->record,
                                spec->secrets->len > 0,
                                .open_files = spec->open_files};
    job->sandbox = jx_sandbox_open(job->targets, &request, &observer, on_opened, job);
    jx_sandbox_hold(job->sandbox, job->paused);
}

/* 3. Its command runs */

static void on_command_ended(JxVerdict verdict, void *data)
{
    JxJob *job = data;
    job->execution = NULL;
    jx_time_limit_reset(&job->timeout);
    jx_source_clear(&job->idle);
    close_sandbox(job, verdict);
    jx_mask_stream_flush(job->channels[0].mask);
    jx_mask_stream_flush(job->channels[1].mask);
    if (verdict.grace_notice)
        on_notice(verdict.grace_notice, job);
}

static void run_command(void *data)
{
    static const JxExecutionEvents events = {.output = on_output, .ended = on_command_ended};
    JxJob *job = data;
    JxSandbox *sandbox = job->sandbox;
    if (job->paused)
        return;
    job->state = RUNNING;
    job->execution = jx_execution_start_command(sandbox, job->spec, &job->timeout, &events, job);
    if (jx_json_string(sandbox->image, "Id"))
        job->observer.image(jx_json_string(sandbox->image, "Id"), job->data);
    /* A sandbox with no supervisor says by itself when the command has started. */
    if (sandbox->session)
        on_phase(JX_PHASE_RUNNING, job);
}

/* 4. Its sandbox closes */

static void on_sandbox_closed(const JxProcessEnd *end, void *data)
{
    JxJob *job = data;
    /* The command went down with its sandbox, whose end may tell why. */
    if (end && (job->verdict.lost || end->overrules)) {
        JxVerdict known = jx_verdict_of(end, "the job", job->spec->request, 0);
        known.stopped_by = job->verdict.stopped_by;
        jx_verdict_clear(&job->verdict);
        job->verdict = known;
    }
    job->began_ms = 0;
    if (end && end->ended_at) {
        gint64 offset = jx_now() - (g_get_real_time() / 1000);
        job->began_ms = end->started_at + offset;
        job->ended_ms = end->ended_at + offset;
    }
    end_attempt(job);
}

static void close_sandbox(JxJob *job, JxVerdict verdict)
{
    JxSandbox *sandbox = g_steal_pointer(&job->sandbox);
    job->state = CLOSING;
    job->ended_ms = jx_now();
    job->verdict = verdict;
    jx_source_clear(&job->next);
    if (job->pool_user) {
        jx_pool_leave(g_steal_pointer(&job->pool_user));
        jx_after(&job->next, 0, end_attempt, job);
    } else {
        jx_sandbox_close(sandbox, on_sandbox_closed, job);
    }
}

/* 5. The job is tried again, or ends */

static void finish_cancelled(void *data)
{
    JxJob *job = data;
    g_autofree char *name = jx_format_signal(job->cancel_signal);
    g_autofree char *reason = job->cancel_signal == SIGPIPE
                                  ? g_strdup("stopped, since nobody reads its output any more")
                                  : g_strconcat("cancelled by ", name, NULL);
    finish(job, (JxJobResult){JX_EXIT_SIGNAL + job->cancel_signal, reason, .cancelled = true});
}

static void end_attempt(void *data)
{
    JxJob *job = data;
    g_auto(JxVerdict) verdict = job->verdict;
    g_autofree char *expiry = g_steal_pointer(&job->expiry);
    job->verdict = (JxVerdict){0};
    job->state = BETWEEN_ATTEMPTS;

    /* A command that had ended before a cancel or a time-out reached it keeps its own result. */
    bool was_stopped = verdict.stopped_by == JX_STOPPED_BY_CALLER ||
                       verdict.stopped_by == JX_STOPPED_BY_TIME_LIMIT;
    JxJobResult result = {verdict.exit_code, verdict.reason};
    if (was_stopped && expiry)
        result = (JxJobResult){JX_EXIT_TIMEOUT, expiry, .timed_out = true};
    result.output_file = verdict.output_file;

    if (was_stopped && job->cancel_signal) {
        finish_cancelled(job);
    } else if (!result.exit_code || verdict.final || job->cancel_signal ||
               job->attempts > job->spec->retries) {
        finish(job, result);
    } else {
        g_autofree char *code = g_strdup_printf("exit code %d", result.exit_code);
        g_autofree char *text =
            g_strdup_printf("attempt %u of %u failed (%s); trying again", job->attempts,
                            job->spec->retries + 1, result.reason ? result.reason : code);
        jx_after(&job->next, result.exit_code == JX_EXIT_FAILURE ? FAULT_RETRY_MS : 0,
                 begin_attempt, job);
        on_notice(text, job);
    }
}

static void finish(JxJob *job, JxJobResult result)
{
    g_autofree char *reason = result.reason ? jx_masker_apply(job->masker, result.reason) : NULL;
    result.reason = reason;
    result.attempts = job->attempts;
    result.began_ms = job->began_ms;
    result.ended_ms = job->ended_ms;
    struct stat status;
    if (job->has_cidfile && stat(job->spec->cidfile, &status) == 0 && status.st_size == 0)
        unlink(job->spec->cidfile);
    jx_targets_finish(job->targets, job->record);
    job->done(&result, job->data);

    jx_source_clear(&job->next);
    jx_mask_stream_free(job->channels[0].mask);
    jx_mask_stream_free(job->channels[1].mask);
    jx_spec_free(job->spec);
    g_free(job);
}

/* What the caller can ask at any time */

const json_t *jx_job_image(const JxJob *job)
{
    return job->sandbox->image;
}

void jx_job_cancel(JxJob *job, int signal)
{
    bool again = job->cancel_signal != 0;
    if (!again)
        job->cancel_signal = signal;
    if (job->state == BETWEEN_ATTEMPTS)
        jx_after(&job->next, 0, finish_cancelled, job);
    else if (job->state == OPENING || job->state == READY)
        close_sandbox(job, (JxVerdict){.stopped_by = JX_STOPPED_BY_CALLER});
    else if (job->state == RUNNING)
        jx_execution_stop(job->execution, again ? SIGKILL : (signal == SIGPIPE ? 0 : signal));
}

void jx_job_signal(JxJob *job, int signal)
{
    if (job->state == RUNNING)
        jx_execution_signal(job->execution, signal);
}

void jx_job_pause(JxJob *job, bool paused)
{
    if (paused == job->paused)
        return;
    job->paused = paused;
    job->last_output = jx_now();
    if (job->state == OPENING && !job->pool_user)
        jx_sandbox_hold(job->sandbox, paused);
    else if (job->state == READY)
        jx_after(&job->next, 0, run_command, job);
    else if (job->state == RUNNING)
        jx_execution_pause(job->execution, paused);
}

void jx_job_resize(JxJob *job, JxWindow window)
{
    job->spec->window = window;
    if (job->state == RUNNING)
        jx_execution_resize(job->execution, window);
}
