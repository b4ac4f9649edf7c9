/* The file system as a job's steps see it. */
#pragma once

#include "base/error.h"

typedef struct {
    const char *inside;  /* in the container */
    const char *outside; /* on this machine */
} JxViewMount;

/* All paths are absolute. */
typedef struct {
    const char *workspace, *home; /* as the steps see them */
    /* The rest is for a container job. What is below a mount is used in place, so this user must be
     * able to read and write it; other paths are copied through the engine. */
    const char *container; /* its id, or NULL for a host job */
    const JxViewMount *mounts;
    size_t mount_count;
} JxView;

/* An absolute path without "." or "..", from one that may be relative or start with "~/". */
char *jx_view_absolute(const JxView *view, const char *path);
/* The deepest mount that holds a path of the container, or NULL. */
const JxViewMount *jx_view_mount(const JxView *view, const char *path);
/* A copy of `path` as the view's steps see it, and the reverse. One that is below none of the
 * mounts stays as it is. */
char *jx_view_inside(const JxView *view, const char *path);
char *jx_view_outside(const JxView *view, const char *path);
