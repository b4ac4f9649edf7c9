/* Temporary folders that name their owner, so that a later process can clear up after a crash. */
#pragma once

#include "base/error.h"

/* This user's private folder under TMPDIR. */
char *jx_user_folder(GError **error);
/* A new empty folder inside it, named "OWNER-PURPOSE-RANDOM". */
char *jx_scratch_folder(const char *purpose, GError **error);
/* The paths of this user's scratch folders whose owner is dead. */
GPtrArray *jx_abandoned_folders(void);
