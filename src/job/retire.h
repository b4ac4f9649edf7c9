/* Brings a container that exists to its end. */
#pragma once

#include "base/loop.h"
#include "docker/engine.h"

/* The steps, in their order. */
typedef struct {
    gint64 patience_ms;    /* how long it may take to end by itself; negative for ever */
    bool spare_if_running; /* after that, one that still runs is left alone */
    bool stop;             /* its stop signal and its grace period, by the engine */
    bool remove;           /* by force, and until its name is free */
} JxRetirement;

/* A container that is already gone is fine. Faults are not reported: a later sweep tries again. */
void jx_retire(JxEngine *engine, const char *id, JxRetirement how, JxCallback done, void *data);
