/* The folders of ours that make up a copy at the far end. */
#pragma once

#include "base/tree.h"

typedef enum {
    JX_FILES_OF_GIT = 1 << 0, /* what git does not ignore goes; outside git, all of it */
    JX_FILES_GO = 1 << 1,     /* all of it goes */
    JX_FILES_RETURN = 1 << 2,
    JX_FILES_ONE = 1 << 3, /* it is one file, and no folder */
} JxSentFolderFlags;

typedef struct {
    char *name; /* its path below the copy */
    char *path; /* ours */
    unsigned flags;
} JxSentFolder;

/* Of JxSentFolder. */
GPtrArray *jx_folders_new(void);
void jx_folders_add(GPtrArray *folders, const char *name, const char *path, unsigned flags);
/* The deepest folder that holds a path of the copy, or NULL; and the rest of that path. */
const JxSentFolder *jx_folders_find(const GPtrArray *folders, const char *path, const char **rest);
