/* Temporary folders that name their owner, so that a later process can clear up after a crash. */
#pragma once

#include "base/error.h"

/* This user's private folder under TMPDIR. */
char *jx_user_folder(GError **error);
/* A new empty folder inside that one, named "OWNER-PURPOSE-RANDOM". */
char *jx_scratch_folder(const char *purpose, GError **error);
/* A folder that outlasts the process: $XDG_CACHE_HOME/jobexec/NAME, made if need be. Where that
 * cannot be made, it is in the private folder. */
char *jx_cache_folder(const char *name, GError **error);
/* The paths of this user's scratch folders whose owner is dead. */
GPtrArray *jx_abandoned_folders(void);

/* A scratch folder at a path that repeats from run to run, as a runner's work folder does. It is
 * moved to the lowest number that is free, and a lock keeps others away while it is there. */
typedef struct {
    char *path; /* or NULL */
    int lock;   /* the path stays taken until it is left, or every copy of this is closed */
} JxNumberedFolder;

/* `scratch` is an empty jx_scratch_folder(). On a file system without locks it stays where it is,
 * and the result has no path. */
JxNumberedFolder jx_numbered_folder_take(const char *scratch, const char *name);
/* Moves the folder back to its scratch path, and frees the number. Accepts one with no path. */
void jx_numbered_folder_leave(JxNumberedFolder *numbered);
/* The same for each folder whose holders have died. */
void jx_vacate_numbered_folders(void);
