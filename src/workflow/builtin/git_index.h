/* The index of a job's repository. This blocks. */
#pragma once

#include "base/error.h"

#include <sys/stat.h>

/* What git compares to tell that a file is unchanged, with the settings of jx_git_init(). */
typedef struct {
    struct timespec modified;
    off_t size;
} JxFileStamp;

/* Gives the repository at `folder` an index of its HEAD. The files need not be there yet. */
bool jx_git_index_make(const char *folder, GError **error);
/* Once they are, has git see as changed only the files that differ from `commit`, the HEAD.
 * `unchanged` maps the names of files that are known not to differ to their JxFileStamp. git reads
 * only the others. */
bool jx_git_index_stamp(const char *folder, const char *commit, GHashTable *unchanged,
                        GError **error);
