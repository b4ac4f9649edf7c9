/* The two-way stream of a container (attach) or of an exec (start).
 *
 * No callback is made from inside a call to these functions, and any callback may free the stream.
 */
#pragma once

#include "docker/engine.h"

typedef struct JxAttach JxAttach;

/* Any member may be NULL. */
typedef struct {
    /* The engine has taken the connection over: a container may be started now. */
    void (*connected)(void *data);
    /* `stream` is 1 for stdout and 2 for stderr. */
    void (*output)(int stream, const char *bytes, size_t length, void *data);
    /* The last callback. `error` is NULL at a clean end. The stream is still the caller's to free.
     */
    void (*closed)(const GError *error, void *data);
} JxAttachEvents;

/* Attaches to a container's output, and with `input` to its stdin. With `tty` all output is
 * stream 1. */
JxAttach *jx_attach_open(JxEngine *engine, const char *container, bool input, bool tty,
                         const JxAttachEvents *events, void *data);
/* Starts an exec with this start request, and attaches to it. */
JxAttach *jx_attach_exec(JxEngine *engine, const char *exec, const json_t *request,
                         const JxAttachEvents *events, void *data);
/* Hangs up; no callback follows. Accepts NULL. */
void jx_attach_free(JxAttach *attach);

/* While paused, nothing more is read, and neither `output` nor `closed` comes. */
void jx_attach_pause(JxAttach *attach, bool paused);
/* Queues input, also before `connected`. Input that the other side no longer takes is dropped. */
void jx_attach_write(JxAttach *attach, const void *bytes, size_t length);
/* Ends the input once the queue is sent. Output goes on. */
void jx_attach_close_input(JxAttach *attach);
/* Writes all that comes from `fd`, no faster than it is taken, and then ends the input (but not
 * with `tty`, where that would end the output). The descriptor stays the caller's, unchanged. */
void jx_attach_relay(JxAttach *attach, int fd);
