/* Runs a job through libjobexec, shows its output, and cancels it on Ctrl-C.
 *
 *     cc run_job.c $(pkg-config --cflags --libs jobexec) -o run_job
 *     ./run_job --timeout 1m --image debian -- make test
 */
#include <jobexec/jobexec.h>

#include <signal.h>
#include <stdio.h>

static jobexec_job *job;

static void on_signal(int number)
{
    jobexec_cancel(job, number);
}

static void on_output(jobexec_stream stream, const char *bytes, size_t length, void *data)
{
    if (stream == JOBEXEC_NOTICE) {
        fprintf(stderr, "run_job: %.*s\n", (int)length, bytes);
        return;
    }
    FILE *file = stream == JOBEXEC_STDOUT ? stdout : stderr;
    if (fwrite(bytes, 1, length, file) < length || fflush(file) != 0)
        jobexec_cancel(job, SIGPIPE);
    *(size_t *)data += length;
}

int main(int argc, char **argv)
{
    static const char *const words[] = {
        [JOBEXEC_INVALID] = "is invalid",      [JOBEXEC_SUCCEEDED] = "succeeded",
        [JOBEXEC_FAILED] = "failed",           [JOBEXEC_TIMED_OUT] = "timed out",
        [JOBEXEC_CANCELLED] = "was cancelled",
    };
    job = jobexec_new((const char *const *)argv + 1);
    signal(SIGINT, on_signal);
    size_t total = 0;
    int exit_code = jobexec_run(job, on_output, &total);
    signal(SIGINT, SIG_DFL);

    fprintf(stderr, "run_job: the job %s (attempts: %u, bytes: %zu)\n",
            words[jobexec_get_status(job)], jobexec_attempts(job), total);
    if (jobexec_reason(job))
        fprintf(stderr, "run_job: %s\n", jobexec_reason(job));
    jobexec_free(job);
    return exit_code;
}
