/* The targets that a process can use, and the records of its jobs. */
#pragma once

#include "sandbox/target.h"

typedef struct {
    const char *keeper; /* see jx_records_new() */
    /* Nobody waits for the engine to remove a container that nobody could notice. */
    bool leaves_early;
    /* A job attaches to what an earlier process left running under its JxSpec.resume_key. */
    bool resumes;
} JxTargetSettings;

/* Gives a job on the host an engine socket of its own: see proxy/job_socket.h. */
typedef struct {
    /* Sets the variables that name the socket in an object. NULL if there is no engine here. */
    void *(*open)(void *self, JxSandbox *sandbox, json_t *variables);
    /* Calls back, perhaps from inside, when all that was made through the socket is gone. */
    void (*close)(void *socket, JxCallback closed, void *data);
    void (*free)(void *self);
    void *self;
} JxJobSockets;

typedef struct JxTargets {
    JxTargetSettings settings;
    JxTarget of_kind[JX_TARGET_COUNT]; /* whoever makes the object fills these in */
    JxJobSockets job_sockets;          /* and these */
    JxRecords *records;
    char id[JX_ID_LENGTH + 1]; /* the command's id in `jobexec jobs`; final once a job starts */
    struct JxCommandRecord *command; /* see record/command_record.h; or NULL */
    GQueue pool;                     /* see sandbox/pool.h */
    /* A sentence that belongs to no running job; or NULL. */
    void (*notice)(const char *text, void *data);
    void *notice_data;

    bool has_purged;
    unsigned background_count;
    JxCallback drained;
    void *drained_data;
    JxSource *draining;
} JxTargets;

JxTargets *jx_targets_new(const JxTargetSettings *settings);
/* Once all jobs have ended: calls back when the work in the background is done. */
void jx_targets_drain(JxTargets *targets, JxCallback drained, void *data);
/* Runs the loop until then, so never from a callback. Accepts NULL. */
void jx_targets_free(JxTargets *targets);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxTargets, jx_targets_free)

JxTargetKind jx_target_of(const JxSpec *spec);
/* These two are those of JxTargetOps, on the spec's target. */
bool jx_targets_check(const JxTargets *targets, const JxSpec *spec, GError **error);
json_t *jx_targets_preview(JxTargets *targets, const JxSpec *spec, GError **error);
/* The target, ready for use; NULL if its settings are wrong. `spec` may be NULL. */
const JxTarget *jx_targets_connect(JxTargets *targets, JxTargetKind kind, const JxSpec *spec,
                                   GError **error);

/* The keys of the object `images` are names. Sets each to the id that it stands for in the engine
 * now, or to null. May call back from inside. */
void jx_targets_identify_images(JxTargets *targets, json_t *images, JxCallback done, void *data);

/* Counts work that draining waits for, and gives the data for jx_background_done(). */
void *jx_background_start(JxTargets *targets);
void jx_background_done(void *targets);

/* A set: bit N stands for the JxResourceKind N. */
typedef unsigned JxResourceKinds;
#define JX_KIND(kind) (1U << (kind))
#define JX_ALL_KINDS (JX_KIND(JX_RESOURCE_COUNT) - 1)

typedef struct {
    unsigned sandbox; /* only the resources of this one; 0 for all */
    JxResourceKinds kinds;
    void (*notice)(const char *text, void *data); /* something could not be undone; may be NULL */
    JxCallback done;
} JxUndo;

/* The one function that undoes a record: at a job's end, in the keeper, and in a later command.
 * Resources go in the order of their kinds. If a target cannot be reached, the record `is_stuck`,
 * and keeps all but its folders. One undoing of a sandbox at a time. */
void jx_undo(JxTargets *targets, JxRecord *record, const JxUndo *undo, void *data);
/* A job has ended: undoes the rest of its record in the background, and closes it. The keeper takes
 * over a record that is stuck or detached. */
void jx_targets_finish(JxTargets *targets, JxRecord *record);
/* The first call undoes, in the background, what this user's dead processes have left. */
void jx_targets_purge(JxTargets *targets);

/* Records a scratch folder or file, which is removed when the record is undone. */
JxResource *jx_record_folder(JxRecord *record, unsigned sandbox, const char *path);
