/* Makes a git repository of a job's own, which shares no file with its source and holds no login
 * from its address. These block, and run git in `folder`, so no job may have had that folder yet.
 */
#pragma once

#include "workflow/builtin/run_folders.h"

typedef enum {
    JX_SUBMODULES_NONE,
    JX_SUBMODULES_TOP,
    JX_SUBMODULES_ALL,
} JxSubmodules;

typedef struct {
    const char *location; /* a URL, or an absolute path */
    const JxRevision *revision;
    guint depth; /* 0 for all history, with every branch and tag */
    bool tags;
    JxSubmodules submodules;
    const JxGitToken *token; /* or NULL */
} JxClone;

/* The revision's files. What a shallow or partial clone at `location` lacks comes from its origin.
 */
bool jx_clone_commit(const JxClone *clone, const char *folder, GError **error);
/* The files of the run's snapshot of the working tree at `location`. `revision` is the snapshot's
 * commit under any ref, or NULL for its HEAD. */
bool jx_clone_working_tree(const JxClone *clone, JxRunFolders *folders, const char *folder,
                           GError **error);
/* Takes the snapshots that this will need. One that fails is tried again then. */
void jx_clone_prepare(JxRunFolders *folders, const char *location, JxSubmodules submodules);
/* The address of a working tree's origin; NULL if it has none, and for any other location. */
char *jx_clone_origin(const char *location);
