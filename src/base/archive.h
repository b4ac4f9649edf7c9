/* Tar streams, through libarchive. These block, follow no link, and end at a worker's cancel. Only
 * files, folders and links are kept, with their modes and modification times. */
#pragma once

#include "base/tree.h"

typedef struct {
    JxFileAt top;
    const char *path; /* of `top`, for messages */
    /* Of `top` in the stream, which also gets the folders in this name. With "" the stream has only
     * what `top` holds. */
    const char *name;
    uid_t uid; /* the owner that every entry gets */
    gid_t gid;
    /* Or NULL. Clears *wanted to leave one entry out, and sets entry->skip to leave out what a
     * folder holds. It may change the mode and the time in entry->status. */
    bool (*filter)(JxWalkEntry *entry, bool *wanted, void *data, GError **error);
    void *data;
} JxArchiveSource;

bool jx_archive_pack(const JxArchiveSource *source, int fd, GError **error);
/* Into the empty folder `folder`, as files of ours that we can read. A run of zeros becomes a hole.
 * A name that leads out of the folder is an error. An empty stream is an empty archive. */
bool jx_archive_unpack(int fd, const char *folder, GError **error);
