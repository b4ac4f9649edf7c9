/* A container that has been created: listens to it, starts it, and reports its exit. */
#pragma once

#include "docker/attach.h"
#include "session/session.h"

typedef struct JxContainer JxContainer;

typedef struct {
    int status;
    bool out_of_memory;
    /* These two are known for a container with no supervisor. */
    int stop_signal; /* with which somebody has asked the engine to stop it, or 0 */
    gint64 ran_ms;
    const GError *error; /* the status is unknown */
} JxContainerExit;

/* Each may free the container. */
typedef struct {
    /* It may be started now; or, with an error, it never will be. */
    JxDone ready;
    JxDone started;
    void (*exited)(const JxContainerExit *exit, void *data); /* after `started` */
    /* These two are for an attached container. */
    void (*output)(int stream, const char *bytes, size_t length, void *data);
    JxDone output_ended;
} JxContainerEvents;

typedef struct {
    const json_t *request; /* outlives the container */
    GBytes *supervisor;    /* an archive to unpack at JX_SUPERVISOR_FOLDER first, or NULL */
    bool attach, wait;
    int stop_signal; /* watches for requests to stop it with this signal; 0 not to watch */
} JxContainerPlan;

/* Output and the exit can both be missed unless we listen before the start. */
JxContainer *jx_container_listen(JxEngine *engine, const char *id, const JxContainerPlan *plan,
                                 const JxContainerEvents *events, void *data);
void jx_container_start(JxContainer *container);
/* No callback follows. The engine cannot kill a container whose stream nobody reads, so this comes
 * before its teardown. A start that is on its way is left to finish. Accepts NULL. */
void jx_container_hang_up(JxContainer *container);
/* Accepts NULL. */
void jx_container_free(JxContainer *container);

JxAttach *jx_container_stream(const JxContainer *container); /* NULL if it is not attached */
void jx_container_signal(JxContainer *container, int number);
void jx_container_resize(JxContainer *container, JxWindow window);
