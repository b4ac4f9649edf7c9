#include "cards/sleeper.h"

#include "base/files.h"
#include "lockqueue/bell.h"

enum {
    /* Closing an inotify instance is slow, so it is put off until the last job is on its way. */
    LINGER_MS = 1000,
    LONGEST_SLEEP_S = 60,
};

struct JxSleeper {
    JxCallback wake;
    void *data;
    JxLockWatch *lock_watch;
    JxSource *timer;

    /* While it sleeps. */
    int predecessor;
    JxSource *predecessor_gone;
    JxWaiters *waiters;
    const JxLock *own;
    char *watcher; /* the entry of one */
    gint64 sleep_ms;
};

static void end_sleep(JxSleeper *sleeper)
{
    jx_source_clear(&sleeper->timer);
    jx_source_clear(&sleeper->predecessor_gone);
    jx_close(&sleeper->predecessor);
    g_clear_pointer(&sleeper->watcher, g_free);
}

static void wake_up(void *data)
{
    JxSleeper *sleeper = data;
    end_sleep(sleeper);
    sleeper->wake(sleeper->data);
}

static void close_lock_watch(void *data)
{
    JxSleeper *sleeper = data;
    g_clear_pointer(&sleeper->lock_watch, jx_lock_watch_free);
}

JxSleeper *jx_sleeper_new(JxCallback wake, void *data)
{
    return g_memdup2(&(JxSleeper){wake, data, .predecessor = -1}, sizeof(JxSleeper));
}

void jx_sleeper_free(JxSleeper *sleeper)
{
    end_sleep(sleeper);
    close_lock_watch(sleeper);
    g_free(sleeper);
}

void jx_sleeper_stop(JxSleeper *sleeper)
{
    end_sleep(sleeper);
    if (sleeper->lock_watch)
        jx_after(&sleeper->timer, LINGER_MS, close_lock_watch, sleeper);
}

bool jx_sleeper_stay_up(JxSleeper *sleeper, bool watches)
{
    end_sleep(sleeper);
    bool begins = watches && !sleeper->lock_watch;
    if (begins)
        sleeper->lock_watch = jx_lock_watch_new(JX_CARD_QUEUES, sleeper->wake, sleeper->data);
    /* A new watch has missed what happened before it. */
    if (begins || !sleeper->lock_watch)
        jx_after(&sleeper->timer, begins ? 0 : JX_LOCK_WATCH_MS, wake_up, sleeper);
    return begins;
}

/* Nobody tells a sleeper that all watchers are suspended, or that its own file was removed. */
static void check_watcher(void *data)
{
    JxSleeper *sleeper = data;
    if (jx_lock_is_lost(sleeper->own) || !jx_waiters_is_awake(sleeper->waiters, sleeper->watcher))
        wake_up(sleeper);
    else
        jx_after(&sleeper->timer, jx_jittered(sleeper->sleep_ms), check_watcher, sleeper);
}

bool jx_sleeper_sleep(JxSleeper *sleeper, JxWaiters *waiters, const JxWaiterRole *role,
                      const JxLock *own)
{
    end_sleep(sleeper);
    sleeper->predecessor = jx_bell_follow(role->predecessor->terms.bell, role->predecessor->user);
    if (sleeper->predecessor < 0 || !role->watchers->len)
        return false;
    close_lock_watch(sleeper);
    jx_when_broken(&sleeper->predecessor_gone, sleeper->predecessor, wake_up, sleeper);
    const JxHolder *last = role->watchers->pdata[role->watchers->len - 1];
    sleeper->watcher = g_strdup(last->entry);
    sleeper->waiters = waiters;
    sleeper->own = own;
    sleeper->sleep_ms = (gint64)MIN(role->place, LONGEST_SLEEP_S) * 1000;
    jx_after(&sleeper->timer, jx_jittered(sleeper->sleep_ms), check_watcher, sleeper);
    return true;
}
