/* hashFiles() may read for minutes, and an expression cannot wait. So expressions are first
 * evaluated only to learn which digests they need, and a worker makes those. */
#pragma once

#include "base/worker.h"
#include "workflow/steps/job_log.h"
#include "workflow/steps/work_folder.h"
#include "yaml/yaml.h"

typedef struct JxDigests JxDigests;

/* Both arguments outlive it. */
JxDigests *jx_digests_new(const JxWorkFolder *folder, JxJobLog *log);
void jx_digests_free(JxDigests *digests);

/* Whether hashFiles stands in a node or below it. Accepts NULL. */
bool jx_may_hash_files(const JxYaml *node);
/* Makes the digests that `evaluate` asks for. `done` may come from inside this call; it does not
 * come once the worker is cancelled. */
void jx_digests_prepare(JxDigests *digests, JxWorker **slot, JxCallback evaluate, JxDone done,
                        void *data);
/* Inside `evaluate`: whether a call has given "" in place of a digest that is yet to be made. */
bool jx_digests_are_missing(const JxDigests *digests);
/* The files may change from now on. */
void jx_digests_forget(JxDigests *digests);
/* For JxExprScope.hash_files. It blocks for a digest that was not prepared. */
char *jx_digests_get(const char *const *patterns, void *digests, GError **error);
