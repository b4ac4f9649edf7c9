/* A stamp of the files in a folder, by which `--resume` can say that they have changed. */
#pragma once

#include "base/json.h"

/* Without these options, git would rewrite the user's index as it compares, or start a daemon. */
#define JX_WORKTREE_GIT(...)                                                           \
    ((const char *const[]){"git", "--no-optional-locks", "-c", "core.fsmonitor=false", \
                           __VA_ARGS__, NULL})
/* The last words of a `git status` for the files that count as code. A submodule's own files are
 * left out, since they would be compared under that submodule's settings. */
#define JX_WORKTREE_TRACKED "-uno", "--ignore-submodules=dirty", "--", "."

/* False if `folder` is in no git working tree. This is much quicker than asking git. */
bool jx_worktree_may_hold(const char *folder);

/* The commit of the git working tree that holds `folder`, then "+" and a digest of the uncommitted
 * changes at or below `folder`, if there are any. Changes in the folder `left_out` (or NULL) do not
 * count. NULL if git does not track `folder`. Blocks while git runs. Stamps are stored, so their
 * form must not change. */
char *jx_worktree_stamp(const char *folder, const char *left_out);
/* The same for the files that git tracks, so that the results that jobs write do not count. */
char *jx_worktree_code_stamp(const char *folder, const char *left_out);
/* The NAME=VALUE entries for `git status`. A job can write the repository's own settings, so git
 * must not run the filters or fetch from the remotes that they name. Blocks while git runs. */
char **jx_worktree_variables(const char *folder);
/* Sets "commit" and "dirty" in a report's or a record's object; to null if `stamp` is NULL. */
void jx_worktree_describe(json_t *object, const char *stamp);
/* "commit 0123456789ab with uncommitted changes" */
char *jx_worktree_format(const char *stamp);

/* NULL if two stamps are known to be of the same files. Otherwise the words that follow "it
 * succeeded in an earlier run, ". Either stamp may be NULL. */
char *jx_worktree_compare(const char *earlier, const char *present);

/* Whether `path`, relative to the absolute folder `root`, is inside the folder `left_out` (or
 * NULL). A `left_out` that holds all of `root` leaves nothing out. */
bool jx_worktree_leaves_out(const char *root, const char *path, const char *left_out);
