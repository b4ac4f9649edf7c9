/* One container through the Engine API: create, attach, start, wait, and dispose. */
#pragma once

#include "docker/attach.h"
#include "job/prepare.h"
#include "job/retire.h"

typedef struct JxContainer JxContainer;

typedef struct {
    const json_t *request;
    GBytes *supervisor;   /* an archive to unpack at JX_SUPERVISOR_FOLDER, or NULL */
    bool check_workspace; /* through the engine, for want of a supervisor */
    bool attach, wait;
    bool guard; /* see job/custody.h */
} JxContainerPlan;

typedef struct {
    int status;
    bool out_of_memory;
    const GError *error; /* the status is unknown */
} JxContainerExit;

/* Each may dispose of the container, after which none comes. */
typedef struct {
    void (*notice)(const char *text, void *data);
    /* Either of these two. */
    void (*started)(void *data);
    void (*failed)(const GError *error, void *data);
    /* With `wait`, after `started`. */
    void (*exited)(const JxContainerExit *exit, void *data);
    /* With `attach`. */
    void (*output)(int stream, const char *bytes, size_t length, void *data);
    void (*output_ended)(const GError *error, void *data);
} JxContainerEvents;

/* `prepared` outlives the container. */
JxContainer *jx_container_start(JxPrepared *prepared, const JxContainerPlan *plan,
                                const JxContainerEvents *events, void *data);
const char *jx_container_id(const JxContainer *container);   /* NULL until it is created */
JxAttach *jx_container_stream(const JxContainer *container); /* NULL until then, or with none */
/* Its start is not answered yet, though its process may well be running. */
bool jx_container_is_starting(const JxContainer *container);
/* Its process has spoken, so leaving it as it is need not wait for that answer. */
void jx_container_note_running(JxContainer *container);
void jx_container_signal(JxContainer *container, int number);
void jx_container_resize(JxContainer *container, JxWindow window);

/* At any time. Retires it (an empty `how` leaves it as it is), frees it, and calls back from the
 * loop. One that was never started is removed whatever `how` says. */
void jx_container_dispose(JxContainer *container, JxRetirement how, JxCallback done, void *data);
