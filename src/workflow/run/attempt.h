/* A run's id and attempt, and its folder of artifacts. With --out they are kept there, so that
 * --resume is a further attempt of the same run, as a re-run is on GitHub. */
#pragma once

#include "workflow/run/project.h"

typedef struct JxAttempt JxAttempt;

/* `out` may be NULL. Writes nothing there yet. */
JxAttempt *jx_attempt_new(const JxProject *project, const char *out, bool resume, GError **error);
/* Without --out, removes the artifacts. */
void jx_attempt_free(JxAttempt *attempt);

gint64 jx_attempt_run_id(const JxAttempt *attempt);
gint64 jx_attempt_number(const JxAttempt *attempt);
/* An absolute path, which is made at the first upload. */
const char *jx_attempt_artifacts(const JxAttempt *attempt);
/* For a job of an earlier attempt that started then: how the files that it ran on differ from the
 * present ones, in words that follow "it succeeded"; NULL if they do not. */
char *jx_attempt_compare_files(const JxAttempt *attempt, gint64 started_ms);
/* Once the --out folder is ours: records the attempt, and removes the artifacts of the run that
 * this one replaces. */
bool jx_attempt_begin(const JxAttempt *attempt, GError **error);
