/* A folder's files as they were at one moment, so that all jobs of a run get the same ones whatever
 * the user does meanwhile. These block.
 *
 * Of a git working tree, only what differs from its commit is copied. Each other file is read from
 * the working tree while it is unchanged, and else from the commit. */
#pragma once

#include "base/git.h"

typedef enum {
    JX_SNAPSHOT_FOR_CHECKOUT, /* without what git ignores */
    JX_SNAPSHOT_FOR_ACTION,   /* with that too: an action needs its node_modules */
    JX_SNAPSHOT_OF_HEAD,      /* no files at all */
} JxSnapshotUse;

/* A snapshot never changes, so several threads may use it. */
typedef struct {
    char *folder;
    JxSnapshotUse use;
    JxRevision *head; /* NULL if the folder is no git working tree */
    /* The folders that git lists as one entry: submodules, and folders that replaced a file. */
    GPtrArray *submodules;

    /* The rest is private. */
    char *scratch, *copies;
    GString *names, *changed; /* as git lists them */
    GArray *files;            /* NULL if `copies` has them all */
} JxSnapshot;

/* Of the paths in `left_out`, only files that git tracks are taken. */
JxSnapshot *jx_snapshot_take(const char *folder, JxSnapshotUse use, const char *const *left_out,
                             GError **error);
void jx_snapshot_free(JxSnapshot *snapshot);

/* Puts the files into the folder `target`. Submodules stay empty. */
bool jx_snapshot_write(const JxSnapshot *snapshot, const char *target, GError **error);
/* Makes a repository in `folder` whose HEAD is the snapshot's commit, with no index. */
typedef bool (*JxRepositoryMaker)(const void *data, const char *folder, GError **error);
/* The same for a working tree, whose files get a repository and its index. Another thread calls
 * `make` while they are copied. */
bool jx_snapshot_check_out(const JxSnapshot *snapshot, const char *target, JxRepositoryMaker make,
                           const void *data, GError **error);
/* Appends bytes that differ for different uncommitted changes; nothing if there are none. */
void jx_snapshot_list_changes(const JxSnapshot *snapshot, GString *changes);
