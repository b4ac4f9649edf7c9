/* For test_library.py. Arguments: an image, and a label for the containers. */
#include <jobexec.h>

#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

static sem_t started;

static void on_output(jobexec_stream stream, const char *bytes, size_t length, void *data)
{
    if (stream == JOBEXEC_STDOUT)
        sem_post(&started);
}

static void *run(void *job)
{
    jobexec_run(job, on_output, NULL);
    return NULL;
}

static jobexec_job *make(char **argv, const char *init, const char *script)
{
    return jobexec_new((const char *[]){"--net=none", "--stop-timeout=1", init, "-l", argv[2],
                                        argv[1], "sh", "-c", script, NULL});
}

static void assert_signals_untouched(void)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGCHLD, SIGWINCH};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction action;
        sigaction(numbers[i], NULL, &action);
        assert(action.sa_handler == SIG_DFL && !sigismember(&blocked, numbers[i]));
    }
}

int main(int argc, char **argv)
{
    sem_init(&started, 0, 0);
    const char *endless = "trap exit TERM; echo started; sleep 600 & wait";
    jobexec_job *jobs[] = {make(argv, "--init", endless), make(argv, "--init=false", endless)};
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, run, jobs[i]);

    jobexec_job *quick = make(argv, "--init", "echo ignored");
    assert(jobexec_get_status(quick) == JOBEXEC_READY);
    assert(jobexec_run(quick, NULL, NULL) == 0 && jobexec_run(quick, NULL, NULL) == 0);
    assert(jobexec_get_status(quick) == JOBEXEC_SUCCEEDED && jobexec_attempts(quick) == 1);
    jobexec_free(quick);

    jobexec_job *early = make(argv, "--init", endless);
    jobexec_cancel(early, SIGHUP);
    assert(jobexec_run(early, NULL, NULL) == 128 + SIGHUP && jobexec_attempts(early) == 0);
    jobexec_free(early);

    for (int i = 0; i < 2; i++)
        sem_wait(&started);
    for (int i = 0; i < 2; i++) {
        jobexec_cancel(jobs[i], SIGTERM);
        pthread_join(threads[i], NULL);
        assert(jobexec_get_status(jobs[i]) == JOBEXEC_CANCELLED);
        assert(jobexec_run(jobs[i], NULL, NULL) == 128 + SIGTERM);
        jobexec_free(jobs[i]);
    }
    assert_signals_untouched();
    return 0;
}
