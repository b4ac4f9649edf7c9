/* A target is where jobs can run: this host, a Docker engine, a Kubernetes cluster. This is the
 * interface that each one implements. Jobs use sandbox/sandbox.h and sandbox/targets.h instead. */
#pragma once

#include "base/build_events.h"
#include "sandbox/sandbox.h"

typedef struct JxImageBuild JxImageBuild;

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
    /* The id that the spec's image has now, or NULL. Nothing is pulled. */
    void (*identify_image)(void *target, const JxSpec *spec,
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

struct JxTarget {
    const JxTargetOps *ops;
    void *self;
};

/* `self` is the target's own object for the sandbox. Only `close` must be there. */
struct JxSandboxOps {
    /* The sandbox is no longer held: see jx_sandbox_hold(). */
    void (*resume)(void *self);
    /* For a sandbox with no session: runs the spec's own command, once. It reports
     * JX_PHASE_RUNNING when that has started. */
    JxSandboxProcess (*run)(void *self, const JxSpawn *spawn, const JxProcessEvents *events,
                            void *data);
    void (*assign_files)(void *self, JxFileOwner owner, JxCallback done, void *data);
    JxFiles *(*files)(void *self, const JxPathMap *shared); /* NULL if it has this machine's own */
    void (*await_health)(void *self, JxServiceReady ready, void *data);
    /* Comes at any time, with no process running. Lets go of the sandbox, notes in the record what
     * is known about its end, and then calls jx_sandbox_undo(). */
    void (*close)(void *self);
    void (*free)(void *self);
};

/* For targets. Neither calls back from inside. */

/* Sets `error` as the reason why the sandbox cannot be used, or NULL. */
void jx_sandbox_opened(JxSandbox *sandbox, const GError *error);
/* Undoes the sandbox's resources of these kinds, and ends its closing. The others stay in the
 * record until its job ends. `end` (or NULL) says how the sandbox ended, if it did so by itself. */
void jx_sandbox_undo(JxSandbox *sandbox, JxResourceKinds kinds, const JxProcessEnd *end);
/* Adds a resource of this sandbox to its record; see jx_record_add(). */
JxResource *jx_sandbox_record(JxSandbox *sandbox, JxResourceKind kind, json_t *details, int lock);
JxResource *jx_sandbox_resource(const JxSandbox *sandbox, JxResourceKind kind);
/* The lease has its cards: records it, and sets sandbox->devices. */
void jx_sandbox_take_lease(JxSandbox *sandbox, const JxLease *lease);
void jx_sandbox_notice(const JxSandbox *sandbox, const char *text);

/* An error of this domain has the job's exit code as its code. */
#define JX_EXIT_ERROR jx_exit_error_quark()
GQuark jx_exit_error_quark(void);
/* A copy of the error that a lease has settled with, for jx_sandbox_opened(). */
GError *jx_error_of_lease(const GError *error);
/* The end of a process that this error has kept from starting. It points into the error. */
JxProcessEnd jx_process_end_of_error(const GError *error);
