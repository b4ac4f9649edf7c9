/* The files that earlier jobs have brought back to a workspace. A job that was not sent such a file
 * may replace it, as a second `make` does. What is forgotten counts as the user's own file, so a
 * failure here loses nothing, and none is reported. These block. */
#pragma once

#include "base/tree.h"

typedef struct JxEarlierResults JxEarlierResults;

/* For one fetch. `key` stands for the workspace, and `id` for the job. Both outlive the result. */
JxEarlierResults *jx_earlier_results_open(const char *key, const char *id);
/* Saves what was added, and logs where the replaced files are (base/worker.h). */
void jx_earlier_results_close(JxEarlierResults *earlier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxEarlierResults, jx_earlier_results_close)

/* `path` is absolute. A file that has been changed or moved since it was added is not found. */
void jx_earlier_results_add(JxEarlierResults *earlier, const char *path, const struct stat *status);
bool jx_earlier_results_has(JxEarlierResults *earlier, const char *path, const struct stat *status);

/* Comes before such a file is replaced. The job may have meant to append to it, so a text file or
 * an SQLite database is copied to the user's cache, under the relative path `name`. False if that
 * copy has failed. */
bool jx_earlier_results_keep(JxEarlierResults *earlier, JxFileAt file, const char *name);
