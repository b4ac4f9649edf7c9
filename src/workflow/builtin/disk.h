/* The files behind a JxView. A container is not trusted, so its links are followed as it would
 * follow them, and never by this machine's kernel: no path leads out of the job's mounts. */
#pragma once

#include "base/files.h"
#include "base/tree.h"
#include "workflow/builtin/view.h"

#include <sys/stat.h>

typedef struct JxDisk JxDisk;

/* NULL stands for this machine's own view. */
JxDisk *jx_disk_new(const JxView *view);
void jx_disk_free(JxDisk *disk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxDisk, jx_disk_free)

/* An absolute path with its links followed; the part that does not exist stays as it is. The
 * result is a "real" path, as the functions below need. */
char *jx_disk_resolve(JxDisk *disk, const char *path, GError **error);
/* The same for a path that is to be read: what only the container has is copied out first. */
char *jx_disk_fetch(JxDisk *disk, const char *path, GError **error);
/* Once all is written at and below `real`: copies it in if only the container has that place. */
bool jx_disk_deliver(JxDisk *disk, const char *real, GError **error);

/* Where a real path is; with `make`, missing folders above it are made. It lasts until the next
 * call. After a failure `folder` is -1 and errno is set, so that any *at() call fails too. */
JxFileAt jx_disk_locate(JxDisk *disk, const char *real, bool make);
/* lstat() and open() of a real path; they set errno. */
bool jx_disk_stat(JxDisk *disk, const char *real, struct stat *status);
int jx_disk_open(JxDisk *disk, const char *real, int flags);
