/* libjobexec: runs a container job as `jobexec run` does.
 *
 *     const char *arguments[] = {"--timeout", "1h", "--image", "trainer", "make", "test", NULL};
 *     jobexec_job *job = jobexec_new(arguments);
 *     int exit_code = jobexec_run(job, on_output, NULL);
 *     if (jobexec_reason(job))
 *         fprintf(stderr, "%s\n", jobexec_reason(job));
 *     jobexec_free(job);
 *
 * The library never exits, prints or installs a signal handler. Different threads may run
 * different jobs at once. Link with `pkg-config --cflags --libs jobexec`. */
#ifndef JOBEXEC_H
#define JOBEXEC_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct jobexec_job jobexec_job;

typedef enum {
    JOBEXEC_STDOUT = 1,
    JOBEXEC_STDERR = 2,
    JOBEXEC_NOTICE = 3 /* one whole sentence of jobexec's own, with no newline */
} jobexec_stream;

typedef enum {
    JOBEXEC_READY,     /* it has not run yet */
    JOBEXEC_INVALID,   /* the arguments are wrong, so it will not run */
    JOBEXEC_SUCCEEDED, /* exit code 0 */
    JOBEXEC_FAILED,
    JOBEXEC_TIMED_OUT,
    JOBEXEC_CANCELLED
} jobexec_status;

/* Secrets are already masked. The bytes last until it returns, and do not end with a NUL. The job's
 * time-outs and a cancel are not served while it runs, so return promptly. */
typedef void (*jobexec_output)(jobexec_stream stream, const char *bytes, size_t length, void *data);

/* `arguments` is what follows `jobexec run`, ending with NULL. Files and variables that they name
 * are read now, and the workspace is the current directory now. Never returns NULL: for wrong
 * arguments, the status is JOBEXEC_INVALID and jobexec_reason() says why. */
jobexec_job *jobexec_new(const char *const *arguments);

/* Blocks until the job has ended, and returns the exit code of `jobexec run`: the job's own, 124
 * after a time-out, 125 when jobexec or the engine failed, 128+N after a cancel. `output` may be
 * NULL. A job runs once; a later call returns the same code. SIGPIPE is blocked in this thread
 * meanwhile, so a write to a closed pipe in `output` fails with EPIPE. */
int jobexec_run(jobexec_job *job, jobexec_output output, void *data);

/* Sends the job this signal, such as SIGTERM, and kills it after its --stop-timeout; a second call
 * kills it at once. Safe in another thread, in a signal handler and in `output`, at any time up to
 * jobexec_free(). A job that is cancelled before jobexec_run() never starts. */
void jobexec_cancel(jobexec_job *job, int signal_number);

/* The result. Not for use while another thread is in jobexec_run(). */
jobexec_status jobexec_get_status(const jobexec_job *job);
/* What the exit code alone does not say, such as "out of memory"; or NULL. It belongs to the job.
 */
const char *jobexec_reason(const jobexec_job *job);
/* How often it was started: more than once only with --retries. */
unsigned jobexec_attempts(const jobexec_job *job);

/* Not during jobexec_run(). Accepts NULL. */
void jobexec_free(jobexec_job *job);

/* Of the library in use, such as "0.1.0". */
const char *jobexec_version(void);

#ifdef __cplusplus
}
#endif

#endif
