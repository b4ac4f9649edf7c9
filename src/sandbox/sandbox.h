/* A sandbox is one open place on a target, in which processes run. A job is one process in a
 * sandbox, and a workflow job is many.
 *
 *     OPENING --> OPEN --> CLOSING --> freed
 *        |                    ^
 *        +--> FAILED ---------+        It can be closed in any state.
 */
#pragma once

#include "sandbox/files.h"
#include "sandbox/observer.h"
#include "sandbox/targets.h"
#include "sandbox/travel.h"

#include <sys/resource.h>

typedef struct JxSandboxOps JxSandboxOps;

typedef enum {
    JX_USE_JOB,      /* the spec's command runs, once */
    JX_USE_SERVICE,  /* the same beside a workflow job, which waits for its health */
    JX_USE_MANY,     /* a workflow job's steps, or the jobs that reuse it; they name the commands */
    JX_USE_CLEAN_UP, /* the supervisor only works on files */
} JxSandboxUse;

typedef struct {
    JxTargetKind target;
    JxSandboxUse use;
    const JxSpec *spec; /* finished, and outlives the sandbox; may be NULL on the host */
    JxRecord *record;   /* outlives the sandbox */
    bool has_secrets;   /* its command or its variables must not be shown to the target */
    gint64 beat_ms;     /* see JxSetupMessage */
    /* On the host. */
    const int *lock;    /* a descriptor that is kept until every process is dead; or NULL */
    rlim_t open_files;  /* the soft limit of its processes; 0 for ours */
    unsigned accel_all; /* --accel-all for its own engine socket, where it has no spec; or 0 */
    /* On a cluster, for JX_USE_MANY. Both outlive the sandbox. */
    const JxPathMap *folders;  /* they travel with the workspace; one with no `outside` is empty */
    const GPtrArray *services; /* of JxSpec with a `name`: they are healthy when it is open */
} JxSandboxRequest;

typedef enum {
    JX_SANDBOX_OPENING,
    JX_SANDBOX_OPEN,
    JX_SANDBOX_FAILED,
    JX_SANDBOX_CLOSING,
} JxSandboxState;

/* `end` says how the sandbox ended, if it did so before it was closed; else it is NULL. */
typedef void (*JxSandboxClosed)(const JxProcessEnd *end, void *data);

struct JxSandbox {
    JxSandboxRequest request;
    JxSandboxState state;
    bool is_held;     /* see jx_sandbox_hold() */
    bool was_stopped; /* one of its processes had to be stopped */

    /* The target fills these in before the sandbox is open, and owns them. */
    JxSession *session;     /* NULL if it has no supervisor, and can only run the spec's command */
    const char *id;         /* a container's, or NULL */
    const json_t *image;    /* as the engine describes it, or NULL */
    const json_t *settings; /* the container's create request, or NULL */
    const char *const *devices; /* the cards that it holds, or NULL */
    /* What its processes must be given, where it has no settings of its own; or NULL. */
    const char *const *variables; /* as JxSpawn.env */
    const char *folder;
    const GError *files_error; /* why jx_sandbox_assign_files() has failed for good, or NULL */
    JxTravel *travel;          /* if its workspace is a copy; else NULL */

    /* For the target and the pool. */
    JxTargets *targets;
    const JxSandboxOps *ops;
    void *self;
    unsigned number; /* within its record */
    JxObserver observer;
    JxDone opened;
    void *data;

    /* For sandbox.c. */
    JxSource *next;
    GError *error;
    JxProcessEnd *end;
    JxResourceKinds awaited_kinds;
    JxSandboxClosed closed;
    void *closed_data;
};

/* Gets what the sandbox needs, such as an image and cards, and opens it. `opened` comes once,
 * unless it is closed first. Close it after an error too. The observer gets no output. */
JxSandbox *jx_sandbox_open(JxTargets *targets, const JxSandboxRequest *request,
                           const JxObserver *observer, JxDone opened, void *data);
/* While it is held, an opening sandbox gets its image and cards, but nothing is created. */
void jx_sandbox_hold(JxSandbox *sandbox, bool held);
/* Once its processes have ended. Calls back when all that they started is dead, the cards are free,
 * the files are given back and nothing is left that the next job could notice. */
void jx_sandbox_close(JxSandbox *sandbox, JxSandboxClosed closed, void *data);

/* `ended` always follows. job/execution.h adds time-outs, stopping and the verdict. */
JxSandboxProcess jx_sandbox_spawn(JxSandbox *sandbox, const JxSpawn *spawn,
                                  const JxProcessEvents *events, void *data);

/* A new reference to its files. `shared` has the folders of ours that are mounted in it. */
JxFiles *jx_sandbox_files(const JxSandbox *sandbox, const JxPathMap *shared);

typedef enum {
    JX_OWNED_BY_CALLER,  /* so that work on this machine can use them */
    JX_OWNED_BY_SANDBOX, /* so that its processes can, whichever user they run as */
} JxFileOwner;

/* Changes the owner of the new files in the workspace, where that is needed. A workspace that
 * travels is brought to that side. One at a time. */
void jx_sandbox_assign_files(JxSandbox *sandbox, JxFileOwner owner, JxCallback done, void *data);

typedef struct {
    json_t *ports;       /* the published port of each of its own, as strings */
    const char *address; /* on its network, or NULL */
    bool has_name;       /* other containers on that network can find it by its name */
} JxServiceAddress;

typedef void (*JxServiceReady)(const JxServiceAddress *address, const GError *error, void *data);

/* For a service that has started: calls back once, unless the sandbox is closed first. */
void jx_sandbox_await_health(JxSandbox *sandbox, JxServiceReady ready, void *data);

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
    /* Comes at any time, with no process running. Disconnects from the sandbox, notes in the record
     * what is known about its end, and then calls jx_sandbox_undo(). */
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
/* Before its lease starts: lets `jobexec submit` return as soon as the job has its place. */
void jx_sandbox_report_place(const JxSandbox *sandbox, JxCardRequest *request);
/* The lease has its cards: records it, and sets sandbox->devices. */
void jx_sandbox_take_lease(JxSandbox *sandbox, const JxLease *lease);
/* `transfer` has sent the workspace: sets sandbox->travel. For `advice` see JxTravelSettings. */
JxTravel *jx_sandbox_travel(JxSandbox *sandbox, JxTransfer *transfer, const char *advice);
void jx_sandbox_notice(const JxSandbox *sandbox, const char *text);

/* An error of this domain has the job's exit code as its code. */
#define JX_EXIT_ERROR jx_exit_error_quark()
GQuark jx_exit_error_quark(void);
/* A copy of the error that a lease has settled with, for jx_sandbox_opened(). */
GError *jx_error_of_lease(const GError *error);
/* The end of a process that this error has kept from starting. It points into the error. */
JxProcessEnd jx_process_end_of_error(const GError *error);
/* The reverse, for an end that has a `failure`. */
GError *jx_error_of_end(const JxProcessEnd *end);
