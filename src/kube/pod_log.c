#include "kube/pod_log.h"

#include "base/loop.h"
#include "base/text.h"
#include "kube/log_cursor.h"

enum {
    STREAM_LIMIT = 32,
    TURN_MS = 2000,
    REOPEN_DELAY_MS = 500,
    CATCH_UP_MS = 500,
    LAST_READ_TRIES = 4,
    LONG_LOG = 64 << 10, /* a longer log may be rotated before the reader has caught up */
    BURST = 1 << 20,
};

struct JxPodLog {
    JxKube *kube;
    JxLogPool *pool;
    char *path;
    JxPodLogEvents events;
    void *data;
    JxLogCursor *cursor;
    JxKubeCall *call;
    JxSource *timer;
    bool has_turn, paused, finishing;
    bool follows;      /* the open stream waits for new lines */
    bool flowed;       /* bytes came in this turn, or the log was paused in it */
    unsigned failures; /* of the last read, in a row */
    size_t length, length_at_open;
    gint64 opened; /* 0 until the stream's header has come */
    gint64 heard;  /* the end of what earlier streams covered */
};

static void open_stream(void *data);

static void grant_turns(JxLogPool *pool)
{
    for (JxPodLog *log; pool->open < STREAM_LIMIT && (log = g_queue_pop_head(&pool->waiting));) {
        pool->open++;
        log->has_turn = true;
        /* The delay lets the owner finish the log of an ended job first, which saves a request. */
        jx_after(&log->timer, 0, open_stream, log);
    }
}

gint64 jx_pod_log_heard_until(const JxPodLog *log)
{
    return log->opened && jx_now() - log->opened >= CATCH_UP_MS ? jx_now() : log->heard;
}

static void leave_pool(JxPodLog *log)
{
    log->heard = jx_pod_log_heard_until(log);
    log->opened = 0;
    jx_kube_call_clear(&log->call);
    jx_source_clear(&log->timer);
    if (log->has_turn)
        log->pool->open--;
    else
        g_queue_remove(&log->pool->waiting, log);
    log->has_turn = false;
}

/* A last read goes first: it is short, and its job's result waits for it. */
static void queue_up(void *data)
{
    JxPodLog *log = data;
    leave_pool(log);
    if (log->finishing)
        g_queue_push_head(&log->pool->waiting, log);
    else
        g_queue_push_tail(&log->pool->waiting, log);
    grant_turns(log->pool);
}

/* If a node rotates the file while a stream is behind, that stream stays on the old file and gets
 * nothing more. So a stream that falls silent after a burst of output is opened again. */
static bool may_be_stuck(const JxPodLog *log)
{
    return !log->flowed && !log->paused &&
           (log->finishing || log->length - log->length_at_open >= BURST);
}

static bool must_yield_turn(const JxPodLog *log)
{
    return !log->finishing && log->pool->waiting.length && !jx_log_cursor_is_behind(log->cursor);
}

static void on_turn_over(void *data)
{
    JxPodLog *log = data;
    bool is_over = may_be_stuck(log) || must_yield_turn(log);
    log->flowed = false;
    if (is_over)
        queue_up(log);
    else
        jx_after(&log->timer, TURN_MS, on_turn_over, log);
}

static void on_header(void *data)
{
    JxPodLog *log = data;
    log->opened = jx_now();
}

static void on_bytes(const char *bytes, size_t length, void *data)
{
    JxPodLog *log = data;
    g_autoptr(GString) output = g_string_sized_new(length);
    jx_log_cursor_feed(log->cursor, bytes, length, output);
    log->flowed = true;
    log->length += output->len;
    if (output->len) {
        log->failures = 0;
        log->events.output(output->str, output->len, log->data);
    }
}

/* A stream also ends cleanly when a server shuts down, so only the pod's status tells the end. */
static void on_stream_ended(const JxReply *reply, void *data)
{
    JxPodLog *log = data;
    if (!reply->error)
        log->heard = jx_now();
    if (log->finishing && log->follows) {
        queue_up(log);
        return;
    }
    leave_pool(log);
    grant_turns(log->pool);
    const char *problem =
        reply->error ? reply->error->message : jx_log_cursor_node_error(log->cursor);
    bool may_be_temporary = reply->status == 200 || reply->status == 400;
    if (!log->finishing || (problem && may_be_temporary && ++log->failures < LAST_READ_TRIES)) {
        if (reply->status != 403)
            jx_after(&log->timer, REOPEN_DELAY_MS, queue_up, log);
        return;
    }
    if (!problem && (jx_log_cursor_lost_place(log->cursor) || jx_log_cursor_is_behind(log->cursor)))
        problem = "the node rotated its log faster than it was read";
    g_autofree char *shown = problem ? jx_printable(problem) : NULL;
    log->events.ended(shown, log->data);
}

static void open_stream(void *data)
{
    JxPodLog *log = data;
    g_autofree char *since = jx_log_cursor_restart(log->cursor);
    g_autoptr(GString) path = g_string_new(log->path);
    log->follows = !log->finishing;
    log->length_at_open = log->length;
    jx_url_add_query(path, "follow", log->follows ? "true" : NULL);
    jx_url_add_query(path, "sinceTime", since);
    jx_kube_call(&log->call, log->kube, &(JxRequest){.path = path->str},
                 &(JxCallEvents){on_header, on_bytes, on_stream_ended}, log);
    jx_kube_call_pause(log->call, log->paused);
    if (log->follows)
        jx_after(&log->timer, TURN_MS, on_turn_over, log);
}

JxPodLog *jx_pod_log_new(const JxNamespace *namespace, JxLogPool *pool, const char *pod,
                         const char *container, const JxPodLogEvents *events, void *data)
{
    JxPodLog *log = g_new(JxPodLog, 1);
    *log = (JxPodLog){
        .kube = namespace->kube,
        .pool = pool,
        .path = jx_url_path("/api/v1/namespaces/%s/pods/%s/log?container=%s&timestamps=true",
                            namespace->name, pod, container),
        .events = *events,
        .data = data,
        .cursor = jx_log_cursor_new(),
    };
    queue_up(log);
    return log;
}

void jx_pod_log_free(JxPodLog *log)
{
    if (!log)
        return;
    leave_pool(log);
    grant_turns(log->pool);
    jx_log_cursor_free(log->cursor);
    g_free(log->path);
    g_free(log);
}

void jx_pod_log_pause(JxPodLog *log, bool paused)
{
    log->paused = paused;
    log->flowed = true;
    jx_kube_call_pause(log->call, paused);
}

/* A following stream notices the container's end only once a second, so a new read is quicker. A
 * long log keeps its stream, because only that can still read a file that was rotated away. */
void jx_pod_log_finish(JxPodLog *log)
{
    log->finishing = true;
    if (!log->opened || (log->length < LONG_LOG && !log->paused))
        queue_up(log);
}
