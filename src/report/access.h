/* How the journal and the logs reach the --out folder. That folder often lies in the workspace,
 * where jobs can write. So it is reached through its descriptor, and no link in it is followed. */
#pragma once

#include "base/writer.h"

typedef struct {
    char *path; /* for messages */
    int fd;
    JxWriter *writer;
    /* The file with this name, from the folder, cannot be written. Gives the user's message. */
    char *(*failed)(const char *name, int error_number, void *data);
    void *data;
} JxFolderAccess;
