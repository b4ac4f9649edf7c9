/* Gives the files that a container has made in mounted folders to the caller.
 *
 * This covers the workspace and each writable bind of a folder that the caller owns. A file is the
 * job's if it was born after the job began. A supervisor that is root changes the owners
 * (cmd/supervisor/owners.c); otherwise a short container of the same image does.
 *
 * Other jobs may write in the same folders, so every job lists its binds in a lock queue:
 * - A file that another running job of the caller's may have made keeps its owner until that job
 *   ends. An access list lets the caller use it meanwhile.
 * - A job that starts beside another user's job runs with a primary group that marks its files.
 * - Where that cannot tell two users' files apart, as in a set-group-id folder, the file is
 *   undecided, and goes to neither. */
#pragma once

#include "docker/engine.h"
#include "sandbox/sandbox.h"

/* Before the container is created. Adds the sandbox's JX_RESOURCE_FILES, if it has a writable bind,
 * and may give `request` a marking group. */
void jx_ownership_begin(JxEngine *engine, JxSandbox *sandbox, json_t *request);

/* A container that the proxy's client makes. */
typedef struct {
    const char *job; /* tells it from other writers */
    uid_t uid;       /* the caller's */
    gid_t gid;
    gint64 since_us; /* as g_get_real_time() */
    const json_t *image;
    bool exists; /* so it is too late to give it a marking group */
} JxProxiedContainer;

/* The same as jx_ownership_begin() for such a container. Gives the resource, or NULL. */
JxResource *jx_ownership_begin_for(JxEngine *engine, JxRecord *record,
                                   const JxProxiedContainer *writer, json_t *request);

#define JX_DETAIL_ARMED "armed" /* true in a JX_RESOURCE_FILES once its container may have run */
/* The container is about to run: until then, nothing is given back. */
void jx_ownership_arm(JxSandbox *sandbox);

/* At the sandbox's end: the folders for its own supervisor to give back, or NULL. While the
 * sandbox holds cards, that is only the workspace. */
GByteArray *jx_ownership_close(JxSandbox *sandbox);
/* The supervisor's answer to that, or NULL for none. */
void jx_ownership_closed(JxSandbox *sandbox, const JxClosedMessage *answer);
/* Gives back the folders that a JX_RESOURCE_FILES still has. */
void jx_ownership_undo(JxTargets *targets, JxRecord *record, const JxResource *files, JxDone done,
                       void *data);

/* As jx_sandbox_assign_files(), but false if there is nothing to do. */
bool jx_ownership_assign(JxSandbox *sandbox, JxFileOwner owner, JxCallback done, void *data);
/* As JxTargetOps.take_folder. */
void jx_ownership_take_folder(JxEngine *engine, JxTargets *targets, JxRecord *record,
                              const char *folder, JxDone done, void *data);

/* For a container of JX_USE_CLEAN_UP, in which the supervisor works as root with no network. */
JxSpec *jx_spec_for_root(const char *image);
