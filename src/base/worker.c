#include "base/worker.h"

#include "base/files.h"
#include "base/loop.h"
#include "base/text.h"
#include "base/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    CANCEL_WAIT_MS = 100,
    MAX_THREADS = 8,
    PIPE_BYTES = 1 << 20,
};

/* The loop and the thread each hold a reference. */
struct JxWorker {
    JxWorker **slot;
    JxWorkerType type;
    void *task;
    GThread *thread;
    GError *error;

    int cancelled;        /* atomic */
    int cancel_event;     /* readable once `cancelled` is set */
    GAsyncQueue *lines;   /* for the log */
    GAsyncQueue *results; /* gets one item when the work has ended */
    int news_event;       /* readable when one of the queues has grown */
    JxSource *news;
};

static _Thread_local JxWorker *current;

static GThread *start_thread(GThreadFunc function, void *data, GError **error)
{
    g_autoptr(GError) cause = NULL;
    GThread *thread = jx_thread_start("worker", function, data, &cause);
    if (!thread)
        jx_fail(error, JX_ERROR_FAILED, "cannot start a thread: %s", cause->message);
    return thread;
}

static void worker_clear(void *data)
{
    JxWorker *worker = data;
    if (worker->type.free_task)
        worker->type.free_task(worker->task);
    g_clear_error(&worker->error);
    g_async_queue_unref(worker->lines);
    g_async_queue_unref(worker->results);
    jx_close(&worker->cancel_event);
    jx_close(&worker->news_event);
}

static void *run_worker(void *data)
{
    JxWorker *worker = current = data;
    if (worker->type.work(worker->task, &worker->error))
        g_clear_error(&worker->error);
    current = NULL;
    g_async_queue_push(worker->results, worker);
    eventfd_write(worker->news_event, 1);
    g_atomic_rc_box_release_full(worker, worker_clear);
    return NULL;
}

static void finish(void *data)
{
    JxWorker *worker = data;
    jx_source_clear(&worker->news);
    *worker->slot = NULL;
    worker->type.done(worker->error, worker->task);
    g_atomic_rc_box_release_full(worker, worker_clear);
}

static void on_news(void *data)
{
    JxWorker *worker = data;
    eventfd_read(worker->news_event, &(eventfd_t){0});
    bool has_ended = g_async_queue_try_pop(worker->results) != NULL;
    for (char *line; (line = g_async_queue_try_pop(worker->lines)); g_free(line))
        worker->type.log(line, worker->task);
    if (has_ended) {
        g_thread_join(worker->thread);
        finish(worker);
    }
}

void jx_worker_start(JxWorker **slot, const JxWorkerType *type, void *task)
{
    jx_worker_cancel(slot);
    JxWorker *worker = *slot = g_atomic_rc_box_new(JxWorker);
    *worker = (JxWorker){
        .slot = slot,
        .type = *type,
        .task = task,
        .lines = g_async_queue_new_full(g_free),
        .results = g_async_queue_new(),
        .cancel_event = eventfd(0, EFD_CLOEXEC),
        .news_event = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
    };
    if (worker->cancel_event < 0 || worker->news_event < 0)
        jx_fail_errno(&worker->error, "cannot start a thread");
    else if (!(worker->thread =
                   start_thread(run_worker, g_atomic_rc_box_acquire(worker), &worker->error)))
        g_atomic_rc_box_release(worker);
    if (worker->thread)
        jx_when_readable(&worker->news, worker->news_event, on_news, worker);
    else
        jx_after(&worker->news, 0, finish, worker);
}

void jx_worker_cancel(JxWorker **slot)
{
    JxWorker *worker = g_steal_pointer(slot);
    if (!worker)
        return;
    jx_source_clear(&worker->news);
    g_atomic_int_set(&worker->cancelled, true);
    eventfd_write(worker->cancel_event, 1);
    if (worker->thread && g_async_queue_timeout_pop(worker->results, CANCEL_WAIT_MS * 1000L))
        g_thread_join(worker->thread);
    else if (worker->thread)
        g_thread_unref(worker->thread);
    g_atomic_rc_box_release_full(worker, worker_clear);
}

bool jx_worker_check(GError **error)
{
    if (!current || !g_atomic_int_get(&current->cancelled))
        return true;
    jx_fail(error, JX_ERROR_FAILED, "it was cancelled");
    errno = ECANCELED;
    return false;
}

void jx_worker_log(const char *format, ...)
{
    if (!current || !current->type.log)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_async_queue_push(current->lines, jx_printable(text));
    eventfd_write(current->news_event, 1);
}

JxPrivateLoop *jx_private_loop_new(void)
{
    GMainContext *context = g_main_context_new();
    g_main_context_push_thread_default(context);
    return context;
}

void jx_private_loop_free(JxPrivateLoop *loop)
{
    g_main_context_pop_thread_default(loop);
    g_main_context_unref(loop);
}

bool jx_worker_wait(const bool *done, GError **error)
{
    bool cancelled = false;
    JxSource *cancel = NULL;
    if (current)
        jx_when_readable(&cancel, current->cancel_event, jx_set_flag, &cancelled);
    while (!*done && !cancelled)
        g_main_context_iteration(g_main_context_get_thread_default(), TRUE);
    jx_source_clear(&cancel);
    return *done || jx_worker_check(error);
}

typedef struct {
    JxWorker *worker;
    JxWorkerRange work;
    size_t first, end;
    void *data;
    GThread *thread;
    GError *error;
} Range;

static void *run_range(void *data)
{
    Range *range = data;
    current = range->worker;
    range->work(range->first, range->end, range->data, &range->error);
    return NULL;
}

bool jx_worker_parallel(size_t count, size_t least, JxWorkerRange work, void *data, GError **error)
{
    size_t cores = g_get_num_processors(), parts = CLAMP(count / least, 1, MIN(cores, MAX_THREADS));
    Range ranges[MAX_THREADS];
    for (size_t i = 0; i < parts; i++) {
        ranges[i] = (Range){current, work, count * i / parts, count * (i + 1) / parts, data};
        if (i + 1 < parts)
            ranges[i].thread = start_thread(run_range, &ranges[i], &ranges[i].error);
        else
            run_range(&ranges[i]);
    }
    bool done = true;
    for (Range *range = ranges; range < ranges + parts; range++) {
        if (range->thread)
            g_thread_join(range->thread);
        if (range->error) {
            g_propagate_error(done ? error : NULL, range->error);
            done = false;
        }
    }
    return done;
}

typedef struct {
    JxWorker *worker;
    JxWorkerPipeEnd work;
    int fd;
    void *data;
    GError **first_error;
} PipeEnd;

/* The error is noted before the pipe is closed, which may make the other end fail too. */
static void *run_pipe_end(void *data)
{
    PipeEnd *end = data;
    current = end->worker;
    GError *error = NULL;
    if (!end->work(end->fd, end->data, &error) &&
        !g_atomic_pointer_compare_and_exchange(end->first_error, NULL, error))
        g_error_free(error);
    jx_close(&end->fd);
    return NULL;
}

bool jx_worker_pipe(JxWorkerPipeEnd writer, JxWorkerPipeEnd reader, void *data, GError **error)
{
    int fds[2];
    if (pipe2(fds, O_CLOEXEC) != 0)
        return jx_fail_errno(error, "cannot make a pipe");
    fcntl(fds[0], F_SETPIPE_SZ, PIPE_BYTES);
    GError *first = NULL;
    PipeEnd reading = {current, reader, fds[0], data, &first};
    PipeEnd writing = {current, writer, fds[1], data, &first};
    /* The writer gets the new thread, where SIGPIPE is sure to be blocked. */
    GThread *thread = start_thread(run_pipe_end, &writing, error);
    if (!thread) {
        close(fds[0]);
        close(fds[1]);
        return false;
    }
    run_pipe_end(&reading);
    g_thread_join(thread);
    if (first)
        g_propagate_error(error, first);
    return !first;
}
