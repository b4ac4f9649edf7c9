/* A run's folder of artifacts, across its attempts. Each artifact is an entry under its own name.
 * An artifact that another job has replaced or deleted is set aside, since --resume may keep the
 * job that made it and run the other job again. All of these functions block.
 *
 * A record has "name", "id", "time", "size", "attempt" and "uploader". It may have "digest", and
 * "deletes", whose keys name the artifacts that were deleted when this one was stored. */
#pragma once

#include "workflow/builtin/run_folders.h"
#include "workflow/builtin/store.h"

/* With --out, a job's github context has these two members for the built-in actions. */
#define JX_UPLOADER_KEY "jobexec_uploader"   /* an id that is new each time the job runs */
#define JX_KEPT_KEY "jobexec_kept_artifacts" /* the ids of kept jobs' artifacts, between spaces */

/* The records of all artifacts, those that were set aside too, from the oldest to the newest. */
json_t *jx_artifacts_list(const char *store);
/* Those that the job with this github context may download, in the same order: for each name, the
 * newest that is of this attempt or of a kept job. */
json_t *jx_artifacts_current(const JxRunFolders *folders, const json_t *github);
/* The one of `records` whose `member` has this value, or NULL. */
json_t *jx_artifacts_find(const json_t *records, const char *member, const char *value);
/* Those of `records` whose names match; see name_pattern.h. */
json_t *jx_artifacts_matching(const json_t *records, const char *pattern, GError **error);
/* Removes the artifacts whose ids are keys of `stale`, and brings back those that they replaced. */
bool jx_artifacts_remove(const char *store, const json_t *stale, GError **error);

bool jx_artifact_check_name(const char *name, GError **error);
bool jx_artifact_check_file_name(const char *name, GError **error);
/* A SHA-256 over the names and the contents in an entry. */
char *jx_artifact_digest(const char *entry, GError **error);
/* Whether the artifact still has as many files and bytes as were uploaded. */
bool jx_artifact_is_whole(const json_t *record);
/* Adds an artifact's files to `folder` ("" for the top) of a new entry, which keeps any file that
 * it has already. With `skip_hidden`, names that start with a dot are left out. */
bool jx_artifact_add_to(const json_t *record, const JxStaging *staging, const char *folder,
                        bool skip_hidden, GError **error);

/* What to do when the run already has an artifact of the same name. */
typedef enum {
    JX_IF_TAKEN_FAIL,
    JX_IF_TAKEN_REPLACE,
    JX_IF_TAKEN_EXTEND, /* keep its files too; the result has no digest */
} JxIfTaken;

typedef struct {
    JxStaging *staging; /* has the files */
    const char *name;
    JxIfTaken if_taken;
    const json_t *deleted; /* the records of the artifacts to delete with this; or NULL */
} JxNewArtifact;

/* Stores an artifact for the job with this github context, and gives its record. */
json_t *jx_artifact_store(JxRunFolders *folders, const json_t *github,
                          const JxNewArtifact *artifact, GError **error);
