/* Writes to one of the caller's streams without ever blocking the loop, and without changing the
 * stream's flags, which other processes share. What cannot be written yet is queued. */
#pragma once

#include "base/error.h"

typedef struct JxSink JxSink;

typedef struct {
    /* The queue has emptied: producers that paused on jx_sink_is_full() may go on. */
    void (*drained)(void *data);
    /* Once: EPIPE when the reader left, or a write's errno. All later output is dropped. */
    void (*failed)(int error_number, void *data);
} JxSinkEvents;

/* The descriptor stays the caller's. `events` and its members may be NULL. They are called from
 * the loop, never from inside jx_sink_write(). */
JxSink *jx_sink_new(int fd, const JxSinkEvents *events, void *data);
/* Drops what is still queued. */
void jx_sink_free(JxSink *sink);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxSink, jx_sink_free)

void jx_sink_write(JxSink *sink, const void *bytes, size_t length);
void jx_sink_printf(JxSink *sink, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* So much is queued that the producer should pause until `drained`. */
bool jx_sink_is_full(const JxSink *sink);
/* Nothing is queued. */
bool jx_sink_is_empty(const JxSink *sink);
/* Output was dropped after a failure. A reader that left after the last byte has lost nothing. */
bool jx_sink_has_lost(const JxSink *sink);

/* Whether two descriptors lead to one place (2>&1). Such a pair must share a sink, or their
 * queues would change the order of the output. */
bool jx_same_stream(int first, int second);
