/* The log of a submitted job, for `jobexec logs`. */
#pragma once

#include "record/history.h"

/* Copies the log of "ID" or "ID/JOB" to stdout, and gives the exit code. A negative `tail` means
 * all lines. With `follows`, it goes on until the job has ended. */
int jx_copy_job_log(JxHistory *history, const char *id, gint64 tail, bool follows, GError **error);
