/* A sandbox's files, as this machine reaches them: in place where the two share a folder, and
 * anywhere else as a tar stream. Paths are the sandbox's, absolute and canonical. */
#pragma once

#include "base/error.h"
#include "base/path_map.h"

#include <sys/types.h>

/* These block. They are for workers (base/worker.h), several at a time, and end at a cancel. Each
 * gets the `data` of its JxFiles. All are NULL where every path is shared. */
typedef struct {
    /* Adds the mounts that hold the user's own data: volumes and binds, also inside a shared
     * folder. One has an `outside` if this machine is known to see that very folder there; that is
     * only for reading. */
    bool (*list_volumes)(void *data, JxPathMap *volumes, GError **error);
    bool (*has)(void *data, const char *path, bool *found, GError **error);
    /* Writes a tar stream of `path`, under its last name, to the pipe `fd`; or nothing, if there is
     * no such path. JX_ERROR_DENIED for a place that can never be copied. */
    bool (*get)(void *data, const char *path, int fd, GError **error);
    /* Unpacks the tar stream from the pipe `fd` in `folder`, which exists. A file never replaces a
     * folder. After JX_ERROR_DENIED nothing has been written. */
    bool (*put)(void *data, const char *folder, int fd, GError **error);
    GDestroyNotify free_data; /* on any thread */
} JxFilesOperations;

/* It never changes, and has a count of references, since a cancelled worker may outlive the
 * sandbox. */
typedef struct {
    /* The folders that this user may read and write in place. */
    JxPathMap *shared;
    /* "host" or "container". Caches store it: what was saved from outside a job's folders is
     * restored only on the same kind of system. */
    const char *system;
    uid_t uid; /* of the sandbox's user, for the entries of a stream that is put */
    gid_t gid;
    JxFilesOperations operations;
    void *data;
} JxFiles;

/* Takes over `shared` and `data`. */
JxFiles *jx_files_new(const JxFiles *files);
/* This machine's own files. */
JxFiles *jx_files_on_host(void);
JxFiles *jx_files_ref(JxFiles *files);
/* Accepts NULL. */
void jx_files_unref(JxFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxFiles, jx_files_unref)
