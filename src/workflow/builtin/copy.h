/* Copies of files and folders on this machine. They block, and end at a worker's cancel. None
 * follows a link, so nothing is read or written outside the places that they are given. Holes stay
 * holes. Sockets, pipes and devices are left out. `path` is for messages. */
#pragma once

#include "base/tree.h"

typedef enum {
    JX_COPY_FILES,   /* files keep their times, and their modes as far as the umask allows */
    JX_COPY_CONTENT, /* files get the usual mode and the present time */
    JX_COPY_EXACT,   /* files and folders keep their modes and times, and hard links are kept */
} JxCopyMode;

/* Set `mode`, and leave the rest zero. */
typedef struct {
    JxCopyMode mode;
    gint64 files, bytes; /* copied so far; holes and further hard links add no bytes */

    /* The rest is private. */
    JxLocator target;
    GHashTable *first_copies; /* of the files with several links, by jx_file_identity() */
    GPtrArray *folders;       /* the copies whose modes and times jx_copy_finish() sets */
} JxCopy;

void jx_copy_clear(JxCopy *copy);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxCopy, jx_copy_clear)

/* Copies a file or a link, in place of any that is there, or makes an empty folder. It goes to
 * `relative` below the folder `root`, and the folders between the two are made. */
bool jx_copy_one(JxCopy *copy, JxFileAt from, const char *root, const char *relative,
                 const char *path, GError **error);
/* The same for a caller that has the status of `from`. It sets errno. */
bool jx_copy_known(JxCopy *copy, JxFileAt from, const struct stat *status, const char *root,
                   const char *relative);
/* The most bytes that jx_copy_one() would add for a file with this status. */
gint64 jx_copy_cost(const JxCopy *copy, const struct stat *status);
/* With JX_COPY_EXACT: gives the folders their modes and times, once they are full. */
bool jx_copy_finish(JxCopy *copy, GError **error);

/* Copies `from` and all below it, except the set of paths `left_out` (or NULL), and finishes. */
bool jx_copy_tree(JxCopy *copy, JxFileAt from, const char *root, const char *relative,
                  GHashTable *left_out, const char *path, GError **error);
/* Copies what the folder `from` holds into the folder `to`, which is made if need be. It leaves out
 * the top .git, and the paths in `left_out` (or NULL). */
bool jx_copy_folder(const char *from, const char *to, const char *const *left_out, GError **error);

/* Merges `from` into what is at `to`, by renaming where it can. A folder that exists keeps its own
 * mode, and is never replaced. Parts of `from` may be left over. */
bool jx_move_tree(JxFileAt from, JxFileAt to, const char *path, GError **error);
