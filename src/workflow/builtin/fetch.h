/* The repositories that `uses` names. These block.
 *
 * An override that is a plain folder, or a working tree on the very branch that `ref` names, is
 * used as it stands. Anything else is fetched with git and kept by commit; within one run, a ref is
 * asked for once. *warning is set to a sentence for the user, if there is one. */
#pragma once

#include "workflow/builtin/run_folders.h"

/* A folder with the files of OWNER/REPO at a branch, tag or commit. It is only to be read, and
 * before any job runs. */
char *jx_fetch_repository(JxRunFolders *folders, const char *repository, const char *ref,
                          char **warning, GError **error);
/* Copies those files into the folder `target`; an override's come from the run's snapshot. */
bool jx_fetch_action(JxRunFolders *folders, const char *repository, const char *ref,
                     const char *target, char **warning, GError **error);
/* Takes that snapshot now, if there will be one. */
void jx_fetch_prepare(JxRunFolders *folders, const char *repository, const char *ref);
