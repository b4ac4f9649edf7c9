/* A job in a container with no supervisor: attach, wait, and the engine's own log. */
#pragma once

#include "job/prepare.h"

typedef struct JxPlain JxPlain;

/* Takes over `prepared`. These work as the members of JxBackend do. */
JxPlain *jx_plain_start(JxPrepared *prepared, const JxObserver *observer, void *observer_data,
                        JxAttemptEnded ended, void *data);
void jx_plain_stop(JxPlain *plain, int signal);
void jx_plain_pause(JxPlain *plain, bool paused);
void jx_plain_signal(JxPlain *plain, int signal);
void jx_plain_resize(JxPlain *plain, JxWindow window);
