/* The folder in which the processes of all users meet. */
#pragma once

#include "base/error.h"

#include <dirent.h>
#include <sys/stat.h>

#define JX_RUNTIME_ADVICE "(JOBEXEC_RUNTIME_DIR chooses the place)"

/* JOBEXEC_RUNTIME_DIR, or a place that every user of this machine can write to. */
const char *jx_runtime_folder(void);
/* Makes the folder if it is not there. `path` is its canonical form. */
DIR *jx_runtime_folder_open(const char *path, GError **error);
/* Fails if the folder is nearly full. The room that is left is for the entries that waiting and
 * running jobs still have to write, and for other programs. */
bool jx_runtime_folder_check_room(GError **error);
/* A word that is the same in all processes that share the folder, whatever they call it. */
char *jx_runtime_folder_identity(void);
/* When a file of any user's was last changed, as g_get_real_time(). */
gint64 jx_changed_us(const struct stat *status);
