/* Copies of files and folders. They block: run them in a child (child.h). None follows a link, on
 * either side, so nothing is read or written outside the places that they are given. */
#pragma once

#include "workflow/builtin/disk.h"

/* Copies all that the folder `from` holds, but for its own .git and the folder `left_out` (or
 * NULL), into the folder `to`, which is made if need be. Modes and links are kept. */
bool jx_copy_tree(const char *from, const char *to, const char *left_out, GError **error);

typedef struct {
    bool plain; /* files get the usual mode and the present time, not their own */
    bool move;  /* the source is not needed afterwards */
    gint64 files, bytes;
    struct stat skipped[2]; /* folders that are left out; or zeros */
} JxCopy;

/* A file or a link, in place of any that is there; of a folder, only the folder itself. Sockets,
 * pipes and devices are left out. `path` is for messages. */
bool jx_copy_one(JxCopy *copy, JxFileAt from, JxFileAt to, const char *path, GError **error);
/* The same, with all that a folder holds, merged into what is there. */
bool jx_copy_all(JxCopy *copy, JxFileAt from, JxFileAt to, const char *path, GError **error);
