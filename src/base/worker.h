/* Blocking work that can be cancelled, on a thread of its own so that the loop stays free.
 *
 * A worker lives in a slot, like a JxSource: the slot is NULL again when `done` runs. A thread
 * cannot be killed, so every long loop on it calls jx_worker_check(). A thread that is stuck in the
 * kernel outlives its cancel, so its task owns all that it uses. It must leave the current folder,
 * the umask and the environment alone. All signals are blocked on it. */
#pragma once

#include "base/error.h"

typedef struct JxWorker JxWorker;

typedef struct {
    bool (*work)(void *task, GError **error); /* on the worker's thread */
    /* On the loop: a line from jx_worker_log(). May be NULL; must not cancel the worker. */
    void (*log)(const char *line, void *task);
    /* On the loop, when the thread has ended. `error` is NULL after a success. */
    void (*done)(const GError *error, void *task);
    /* After `done`; after a cancel, perhaps on the worker's thread. May be NULL. */
    GDestroyNotify free_task;
} JxWorkerType;

void jx_worker_start(JxWorker **slot, const JxWorkerType *type, void *task);
/* No callback follows. Waits a tenth of a second at most for the thread to stop, so that as a rule
 * nothing is written after this returns. Accepts an empty slot. */
void jx_worker_cancel(JxWorker **slot);

/* The rest is for blocking code. On a thread that is no worker's, nothing is ever cancelled. */

/* Fails, with errno at ECANCELED, once the calling thread's worker has been cancelled. */
bool jx_worker_check(GError **error);
void jx_worker_log(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Gives the thread a loop of its own until the result is freed, so that asynchronous calls can be
 * waited for while nobody else's callback runs. */
typedef GMainContext JxPrivateLoop;
JxPrivateLoop *jx_private_loop_new(void);
void jx_private_loop_free(JxPrivateLoop *loop);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxPrivateLoop, jx_private_loop_free)
/* Runs that loop until *done is true, or fails when the worker is cancelled. */
bool jx_worker_wait(const bool *done, GError **error);

/* Does the items from `first` up to `end`. */
typedef bool (*JxWorkerRange)(size_t first, size_t end, void *data, GError **error);
/* Spreads `count` like items over the machine's cores, at least `least` to a thread. */
bool jx_worker_parallel(size_t count, size_t least, JxWorkerRange work, void *data, GError **error);

typedef bool (*JxWorkerPipeEnd)(int fd, void *data, GError **error);
/* Runs two functions side by side with a pipe between them, as a shell does. The error is that of
 * the one that failed first. */
bool jx_worker_pipe(JxWorkerPipeEnd writer, JxWorkerPipeEnd reader, void *data, GError **error);
