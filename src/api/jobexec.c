/* libjobexec: one job, run to its end on a loop of its own. */
#include "jobexec/jobexec.h"

#include "base/files.h"
#include "base/loop.h"
#include "job/job.h"
#include "keeper/all_targets.h"
#include "spec/finish.h"
#include "spec/parse.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

struct jobexec_job {
    JxSpec *spec;
    int cancels[2]; /* a pipe with a byte for each cancel, since a signal handler may write one */

    jobexec_status status;
    int exit_code;
    char *reason;
    unsigned attempts;
};

/* One call of jobexec_run(). */
typedef struct {
    jobexec_job *job;
    jobexec_output output;
    void *data;
    JxJob *running;
    JxSource *cancel_source;
    bool ended;
} Run;

static void end_with_error(jobexec_job *job, jobexec_status status, const GError *error)
{
    job->status = status;
    job->exit_code = JX_EXIT_FAILURE;
    job->reason = g_strdup(error->message);
}

static bool prepare(jobexec_job *job, const char *const *arguments, GError **error)
{
    if (!jx_spec_parse(job->spec, arguments, error) || !jx_spec_finish(job->spec, error))
        return false;
    if (job->spec->dry_run || job->spec->cluster.context)
        return jx_fail(error, JX_ERROR_INVALID, "--%s needs the jobexec program",
                       job->spec->dry_run ? "dry-run" : "cluster");
    return pipe2(job->cancels, O_CLOEXEC | O_NONBLOCK) == 0 ||
           jx_fail_errno(error, "cannot make a pipe");
}

jobexec_job *jobexec_new(const char *const *arguments)
{
    jobexec_job *job = g_new(jobexec_job, 1);
    *job = (jobexec_job){jx_spec_new(), {-1, -1}, JOBEXEC_READY};
    g_autoptr(GError) error = NULL;
    if (!prepare(job, arguments, &error))
        end_with_error(job, JOBEXEC_INVALID, error);
    return job;
}

void jobexec_free(jobexec_job *job)
{
    if (!job)
        return;
    jx_spec_free(job->spec);
    jx_close(&job->cancels[0]);
    jx_close(&job->cancels[1]);
    g_free(job->reason);
    g_free(job);
}

void jobexec_cancel(jobexec_job *job, int signal_number)
{
    int saved = errno;
    guint8 number = signal_number > 0 && signal_number < NSIG ? signal_number : SIGTERM;
    /* Only a full pipe fails, and then enough cancels are on their way. */
    G_GNUC_UNUSED ssize_t written = write(job->cancels[1], &number, 1);
    errno = saved;
}

/* The signal of the next cancel, or 0. */
static int take_cancel(const jobexec_job *job)
{
    guint8 number;
    return read(job->cancels[0], &number, 1) == 1 ? number : 0;
}

static void on_cancel(void *data)
{
    Run *run = data;
    int number = take_cancel(run->job);
    if (number)
        jx_job_cancel(run->running, number);
}

static void on_output(JxStream stream, const char *bytes, size_t length, void *data)
{
    Run *run = data;
    if (run->output)
        run->output(stream == JX_STDERR ? JOBEXEC_STDERR : JOBEXEC_STDOUT, bytes, length,
                    run->data);
}

static void on_notice(const char *text, void *data)
{
    Run *run = data;
    if (run->output)
        run->output(JOBEXEC_NOTICE, text, strlen(text), run->data);
}

static void on_done(const JxJobResult *result, void *data)
{
    Run *run = data;
    jobexec_job *job = run->job;
    job->status = result->exit_code ? JOBEXEC_FAILED : JOBEXEC_SUCCEEDED;
    if (result->timed_out)
        job->status = JOBEXEC_TIMED_OUT;
    if (result->cancelled)
        job->status = JOBEXEC_CANCELLED;
    job->exit_code = result->exit_code;
    job->reason = g_strdup(result->reason);
    job->attempts = result->attempts;
    jx_source_clear(&run->cancel_source);
    run->ended = true;
}

static void run_to_end(Run *run)
{
    static const JxObserver observer = {.output = on_output, .notice = on_notice};
    jobexec_job *job = run->job;
    g_autoptr(GError) error = NULL;
    /* The keeper is the jobexec program: the one installed with this library, or else the one in
     * PATH. */
    const char *keeper = access(JX_INSTALLED_PROGRAM, X_OK) == 0 ? JX_INSTALLED_PROGRAM : "jobexec";
    g_autoptr(JxTargets) targets = jx_all_targets(&(JxTargetSettings){keeper});
    if (!jx_targets_connect(targets, JX_TARGET_DOCKER, job->spec, &error)) {
        end_with_error(job, JOBEXEC_FAILED, error);
        return;
    }
    for (guint i = 0; i < job->spec->notices->len; i++)
        on_notice(job->spec->notices->pdata[i], run);
    g_autoptr(JxMasker) masker = jx_masker_new();
    run->running =
        jx_job_start(targets, g_steal_pointer(&job->spec), masker, &observer, on_done, run);
    jx_when_readable(&run->cancel_source, job->cancels[0], on_cancel, run);
    jx_loop_run_until(&run->ended);
}

/* A broken connection must not kill the caller, whose way of handling SIGPIPE is not ours to
 * change. So it is blocked in this thread, and what became pending is taken off again. */
static void run_without_sigpipe(Run *run)
{
    sigset_t sigpipe, before;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, &before);
    run_to_end(run);
    if (sigismember(&before, SIGPIPE))
        return;
    TEMP_FAILURE_RETRY(sigtimedwait(&sigpipe, NULL, &(struct timespec){0}));
    pthread_sigmask(SIG_UNBLOCK, &sigpipe, NULL);
}

int jobexec_run(jobexec_job *job, jobexec_output output, void *data)
{
    if (job->status != JOBEXEC_READY)
        return job->exit_code;
    int early_cancel = take_cancel(job);
    if (early_cancel) {
        job->status = JOBEXEC_CANCELLED;
        job->exit_code = JX_EXIT_SIGNAL + early_cancel;
        return job->exit_code;
    }
    g_autoptr(GMainContext) context = g_main_context_new();
    g_main_context_push_thread_default(context);
    run_without_sigpipe(&(Run){job, output, data});
    g_main_context_pop_thread_default(context);
    return job->exit_code;
}

jobexec_status jobexec_get_status(const jobexec_job *job)
{
    return job->status;
}

const char *jobexec_reason(const jobexec_job *job)
{
    return job->reason;
}

unsigned jobexec_attempts(const jobexec_job *job)
{
    return job->attempts;
}

const char *jobexec_version(void)
{
    return JX_VERSION;
}
