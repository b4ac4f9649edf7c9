/* Descriptors, files and folders. */
#pragma once

#include "base/error.h"

#include <sys/stat.h>

/* Closes *fd unless it is negative, and sets it to -1. */
void jx_close(int *fd);
#define JX_AUTO_FD __attribute__((cleanup(jx_close)))

/* Blocks until all is written: for regular files, not for the caller's streams (see sink.h). */
bool jx_write_all(int fd, const void *bytes, size_t length, const char *name, GError **error);
/* Readers see the old content or the new, never a part. */
bool jx_replace_file(const char *path, const void *bytes, size_t length, GError **error);
/* mkdir -p */
bool jx_make_folder(const char *path, GError **error);
/* Whether `path` is `folder` or below it. Both are absolute and canonical. */
bool jx_path_within(const char *path, const char *folder);
/* What `path` has after `folder`, which it is within: "" for the folder itself. */
const char *jx_path_below(const char *path, const char *folder);
/* Whether both paths lead to one file. */
bool jx_is_same_file(const char *first, const char *second);
/* Text that is the same for all hard links to one file, and for no other. */
char *jx_file_identity(const struct stat *status);
