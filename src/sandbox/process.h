/* A process in a sandbox, whether or not that has a supervisor. */
#pragma once

#include "session/process.h"

/* A running process, until its `ended`. A member of `ops` that is NULL does nothing. */
typedef struct {
    const struct JxSandboxProcessOps {
        /* As jx_process_stop(). `ended` follows SIGKILL within seconds, whatever happens. */
        void (*stop)(void *self, int signal, gint64 grace_ms);
        void (*signal)(void *self, int signal);
        void (*pause)(void *self, bool paused);
        void (*resize)(void *self, JxWindow window);
        /* Up to when, by jx_now(), all of its output has arrived, if that can lag. */
        gint64 (*heard_until)(void *self);
    } * ops;
    void *self;
} JxSandboxProcess;
