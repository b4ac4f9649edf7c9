/* A target is where jobs can run: this host, a Docker engine, a Kubernetes cluster. This is the
 * interface that each one implements. Jobs use sandbox/sandbox.h and sandbox/targets.h instead. */
#pragma once

#include "base/build_events.h"
#include "record/record.h"
#include "spec/spec.h"

typedef struct JxImageBuild JxImageBuild;
typedef struct JxSandbox JxSandbox;

/* `target` is the target's own object. A member that is NULL has nothing to do on that target. */
typedef struct {
    /* Refuses, by name, what this target cannot do. It needs no configuration and sends nothing. */
    bool (*check)(const JxSpec *spec, GError **error);
    /* Reads the settings that lead to the target, and sends nothing yet. `spec` may be NULL. */
    bool (*connect)(void *target, const JxSpec *spec, GError **error);
    /* For --dry-run: what would be created. */
    json_t *(*preview)(void *target, const JxSpec *spec, GError **error);

    /* Sets sandbox->ops and sandbox->self. jx_sandbox_opened() follows. */
    void (*open)(void *target, JxSandbox *sandbox);
    /* Undoes one resource, which may have been undone already. After jx_error_is_unanswered() it is
     * tried again later. Any other error is only shown. */
    void (*undo)(void *target, JxRecord *record, const JxResource *resource, JxDone done,
                 void *data);
    /* Calls back when a JX_RESOURCE_PROCESSES has ended by itself. `resource` may go before. */
    void (*await_end)(void *target, const JxResource *resource, JxDone done, void *data);
    /* Makes the caller the owner of all files in a folder that a sandbox has written to. */
    void (*take_folder)(void *target, JxRecord *record, const char *folder, JxDone done,
                        void *data);

    /* A job with this spec will come: gets its image now. */
    void (*prefetch)(void *target, const JxSpec *spec);
    /* The id that an image's name stands for now, or NULL. Nothing is pulled. */
    void (*identify_image)(void *target, const char *name,
                           void (*known)(const char *id, void *data), void *data);
    /* Makes a network that goes with the record's scope. */
    void (*create_network)(void *target, JxRecord *record, const char *name, JxDone done,
                           void *data);
    /* Builds an image from a Dockerfile on this machine. The slot is NULL again at `done`. */
    void (*build_image)(JxImageBuild **slot, void *target, const char *dockerfile,
                        const JxBuildEvents *events, void *data);
    void (*cancel_build)(JxImageBuild **slot);
    /* The path of the socket through which a container can use the target. */
    const char *(*socket)(void *target, GError **error);
    /* Leases that know of its containers, if it is running on this machine; else NULL. */
    JxLeases *(*local_leases)(void *target);

    void (*free)(void *target);
} JxTargetOps;

typedef struct JxTarget {
    const JxTargetOps *ops;
    void *self;
} JxTarget;
