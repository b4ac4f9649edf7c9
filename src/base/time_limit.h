/* A time-out. It counts only between start and pause, and may lie within another, as a step's lies
 * within its job's. */
#pragma once

#include "base/loop.h"

/* Fill in the first four members; the others start as zeros. */
typedef struct JxTimeLimit {
    gint64 limit_ms; /* 0 for none */
    JxCallback expired;
    void *data;
    struct JxTimeLimit *outer; /* or NULL */

    gint64 used_ms, counting_since;
    JxSource *timer;
} JxTimeLimit;

/* Counts on from where it was paused. */
void jx_time_limit_start(JxTimeLimit *limit);
void jx_time_limit_pause(JxTimeLimit *limit);
/* Pauses it, and forgets the time used. This is all the clean-up that it needs. */
void jx_time_limit_reset(JxTimeLimit *limit);

/* These two cover the outer limits too, and accept NULL. */

/* The time until the first limit runs out, at least 1; 0 if there is none. */
gint64 jx_time_limit_left(const JxTimeLimit *limit);
/* Another process has seen the time run out: expires the first limit, and each other that is due,
 * without waiting for their timers. */
void jx_time_limit_check(JxTimeLimit *limit);
