#include "base/thread.h"

#include <signal.h>

typedef struct {
    JxCallback work, done;
    void *data;
    GThread *thread;
    JxSource *finished;
} Call;

GThread *jx_thread_start(const char *name, GThreadFunc function, void *data, GError **error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    GThread *thread = g_thread_try_new(name, function, data, error);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return thread;
}

static void *do_work(void *data)
{
    Call *call = data;
    call->work(call->data);
    JxSource *finished = g_source_ref(call->finished);
    g_source_set_ready_time(finished, 0);
    g_source_unref(finished);
    return NULL;
}

static void on_finished(void *data)
{
    g_autofree Call *call = data;
    if (call->thread)
        g_thread_join(call->thread);
    call->done(call->data);
}

void jx_in_thread(JxCallback work, JxCallback done, void *data)
{
    Call *call = g_memdup2(&(Call){work, done, data}, sizeof *call);
    jx_after(&call->finished, 0, on_finished, call);
    g_source_set_ready_time(call->finished, -1);
    call->thread = jx_thread_start("work", do_work, call, NULL);
    /* At the limit on processes, late signals are better than work left undone. */
    if (!call->thread)
        do_work(call);
}
