/* Writes files in the --out folder, in a thread. That folder often lies in the workspace, where
 * jobs can write. So it is reached through its descriptor, and no link in it is followed. */
#pragma once

#include "base/writer.h"

typedef struct {
    char *path; /* for messages */
    int fd;
    JxWriter *writer;
    void (*failed)(const char *text, void *data);
    void *data;
} JxFolderWriter;

/* Tells `failed` that the folder's file with this name cannot be written, and gives that text. */
char *jx_folder_writer_fail(const JxFolderWriter *out, const char *name, int error_number);
/* For the writer's thread: gives a file new content atomically. Gives an errno or 0. */
int jx_folder_writer_replace(const JxFolderWriter *out, const char *name, const char *bytes,
                             size_t length);
