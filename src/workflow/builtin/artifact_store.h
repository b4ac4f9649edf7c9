/* A run's folder of artifacts, across its attempts. Each artifact is an entry under its own name.
 * One that another job has overwritten is set aside, since --resume may keep the job that made it
 * and run the other again. All of these functions block. */
#pragma once

#include "workflow/builtin/store.h"

/* With --out, a job's github context has these two members for the built-in actions. */
#define JX_EXECUTION_KEY "jobexec_execution" /* names this execution of the job */
#define JX_KEPT_KEY "jobexec_kept_artifacts" /* the ids of kept jobs' artifacts, between spaces */

/* The records of all artifacts, those that were set aside too, from the oldest to the newest. */
json_t *jx_artifacts_list(const char *store);
/* Those that a job may download: for each name, the newest that is of this attempt or kept. */
json_t *jx_artifacts_current(const char *store, const char *attempt, const char *kept);
/* Removes the artifacts whose ids are keys of `stale`, and brings back those that they replaced. */
bool jx_artifacts_remove(const char *store, const json_t *stale, GError **error);

/* How many files and bytes an entry holds, as a text for its record. */
char *jx_artifact_measure(const char *entry);
/* Whether the artifact still has as many files and bytes as were uploaded. */
bool jx_artifact_is_whole(const json_t *record);
bool jx_artifact_set_aside(const char *store, const json_t *record, GError **error);
