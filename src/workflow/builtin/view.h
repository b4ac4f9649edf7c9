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
