/* Makes a git repository of a job's own, which shares no file with its source. These block, and
 * run git in `folder`, so no job may have had that folder yet. */
#pragma once

#include "workflow/builtin/git.h"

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
    const char *left_out; /* a real folder whose untracked files are not the tree's; or NULL */
} JxClone;

/* The revision's files. */
bool jx_clone_commit(const JxClone *clone, const char *folder, GError **error);
/* The files of the working tree at `location` as they stand, but for those that git ignores. The
 * revision is its HEAD. */
bool jx_clone_working_tree(const JxClone *clone, const char *folder, GError **error);
