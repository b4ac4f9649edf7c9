/* Slow, blocking work in a forked child, so that the loop stays free.
 *
 * It lives in a slot, like a JxSource: the slot is NULL again when `done` runs. The child sees
 * our memory as it was at the start, has no descriptor of ours but stderr, and dies if we do. */
#pragma once

#include "base/json.h"

typedef struct JxChild JxChild;

/* The child's side. */
typedef struct {
    json_t *result; /* an object to fill */
    int channel;
} JxWork;

typedef bool (*JxWorker)(JxWork *work, void *data, GError **error);
void jx_work_log(const JxWork *work, const char *format, ...) G_GNUC_PRINTF(2, 3);

typedef struct {
    /* A printable line with no newline. May be NULL; must not cancel the child. */
    void (*log)(const char *line, void *data);
    /* `result` is an object, even after an error. Both last until the callback returns. */
    void (*done)(const json_t *result, const GError *error, void *data);
    /* Frees `data` once the child has ended or was cancelled; or NULL. */
    GDestroyNotify release;
} JxChildEvents;

/* `input` is for the worker, and is not needed after this returns. */
void jx_child_start(JxChild **slot, JxWorker worker, void *input, const JxChildEvents *events,
                    void *data);
/* Kills the child; no callback follows. Accepts an empty slot. */
void jx_child_cancel(JxChild **slot);
