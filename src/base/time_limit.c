#include "base/time_limit.h"

enum {
    LATE_MS = 200,
    CATCH_UP_MS = 1000,
};

static gint64 own_time_left(const JxTimeLimit *limit)
{
    return limit->limit_ms - limit->used_ms - (limit->timer ? jx_now() - limit->counting_since : 0);
}

static void expire(void *data)
{
    JxTimeLimit *limit = data;
    jx_source_clear(&limit->timer);
    limit->used_ms = limit->limit_ms;
    limit->expired(limit->data);
}

/* A late timer means that this process was suspended. The work may have ended in time meanwhile,
 * so the loop first gets a moment to read what has arrived. */
static void on_timer(void *data)
{
    JxTimeLimit *limit = data;
    if (jx_now() - limit->counting_since + limit->used_ms - limit->limit_ms > LATE_MS)
        jx_after(&limit->timer, CATCH_UP_MS, expire, limit);
    else
        expire(limit);
}

void jx_time_limit_start(JxTimeLimit *limit)
{
    if (limit->timer || !limit->limit_ms)
        return;
    limit->counting_since = jx_now();
    jx_after(&limit->timer, MAX(own_time_left(limit), 0), on_timer, limit);
}

void jx_time_limit_pause(JxTimeLimit *limit)
{
    limit->used_ms = limit->limit_ms - own_time_left(limit);
    jx_source_clear(&limit->timer);
}

void jx_time_limit_reset(JxTimeLimit *limit)
{
    jx_source_clear(&limit->timer);
    limit->used_ms = 0;
}

gint64 jx_time_limit_left(const JxTimeLimit *limit)
{
    gint64 least = 0;
    for (; limit; limit = limit->outer) {
        bool has_expired = !limit->timer && limit->used_ms >= limit->limit_ms;
        gint64 left = MAX(own_time_left(limit), 1);
        if (!has_expired && (!least || left < least))
            least = left;
    }
    return least;
}

void jx_time_limit_check(JxTimeLimit *limit)
{
    /* Our count may have begun late, if we were suspended at the start. */
    gint64 first = MAX(jx_time_limit_left(limit), LATE_MS);
    /* A limit that has expired here too is the one that was meant, and the next is not due. */
    for (const JxTimeLimit *each = limit; each; each = each->outer) {
        if (each->limit_ms && !each->timer && each->used_ms >= each->limit_ms)
            first = LATE_MS;
    }
    for (; limit; limit = limit->outer) {
        if (limit->timer && own_time_left(limit) <= first)
            expire(limit);
    }
}
