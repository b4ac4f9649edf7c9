/* A run's id and attempt, and its folder of artifacts. With --out they are kept there, so that
 * --resume is a further attempt of the same run, as a re-run is on GitHub. */
#pragma once

#include "base/json.h"
#include "workflow/run/project.h"

/* In the --out folder. */
#define JX_RUN_ATTEMPT_FILE ".jobexec-run.json"

typedef struct JxRunAttempt JxRunAttempt;

/* `out` may be NULL. With `resume` this is a further attempt of the run there. Writes nothing. */
JxRunAttempt *jx_run_attempt_new(const JxProject *project, const char *out, bool resume,
                                 GError **error);
/* Without --out, removes the artifacts. */
void jx_run_attempt_free(JxRunAttempt *attempt);

gint64 jx_run_attempt_run_id(const JxRunAttempt *attempt);
gint64 jx_run_attempt_number(const JxRunAttempt *attempt);
/* An absolute path, which is made at the first upload. */
const char *jx_run_attempt_artifacts(const JxRunAttempt *attempt);
/* The folder that holds the artifacts when there is no --out; else NULL. */
const char *jx_run_attempt_scratch(const JxRunAttempt *attempt);
/* For a job of an earlier attempt that started then: how the files that it ran on differ from the
 * present ones, in words that follow "it succeeded"; NULL if they do not. */
char *jx_run_attempt_compare_files(const JxRunAttempt *attempt, gint64 started_ms);
/* The content of JX_RUN_ATTEMPT_FILE for this attempt. Needs `out`. */
char *jx_run_attempt_describe(const JxRunAttempt *attempt);

/* An earlier attempt's artifacts count only if their job is kept. This makes them count, unless one
 * is gone. `ids` is an array, or NULL if the journal has none: the job is then taken to have made
 * those that were uploaded between the two instants. */
bool jx_run_attempt_keep_artifacts(JxRunAttempt *attempt, const json_t *ids, gint64 from_ms,
                                   gint64 to_ms);
/* The value for JX_KEPT_KEY (builtin/artifact_store.h). */
const char *jx_run_attempt_kept_artifacts(const JxRunAttempt *attempt);

/* All jobs have ended. With `tidy`, removes the artifacts that no longer count, of this run and of
 * earlier ones. `done` comes from the loop; `error` is NULL after a success. */
void jx_run_attempt_close(JxRunAttempt *attempt, bool tidy,
                          void (*done)(bool has_artifacts, const GError *error, void *data),
                          void *data);
