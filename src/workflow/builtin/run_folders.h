/* The folders that the jobs of one run share: the user's project, the overrides for other
 * repositories, snapshots of both, and the artifacts. Workers read it, so it has a count of
 * references, and its public fields never change. */
#pragma once

#include "base/json.h"
#include "workflow/builtin/snapshot.h"

typedef struct {
    const char *source;          /* the top of the user's working tree; it need not be a git one */
    const char *repository;      /* its OWNER/REPO, as in github.repository */
    bool has_remote;             /* else another project may have that name too */
    const char *commit, *ref;    /* its HEAD when the run started; "" for none */
    const json_t *overrides;     /* {"OWNER/REPO": "DIR or URL"}, from --repository; or NULL */
    const char *artifacts;       /* this run's own folder for artifacts; made at the first upload */
    const char *const *left_out; /* paths that no checkout gets, unless git tracks them */
} JxRunFoldersConfig;

typedef struct {
    char *source, *repository;
    bool has_remote;
    JxRevision head;
    char *artifacts;
    char *attempt_id;       /* tells what this run stored from what an earlier one did */
    GMutex artifacts_mutex; /* held while an artifact takes its name */

    /* The rest is private. */
    json_t *overrides;
    char **left_out;
    GMutex mutex; /* for `snapshots` */
    GPtrArray *snapshots;
} JxRunFolders;

/* Copies the config, and touches no disk. */
JxRunFolders *jx_run_folders_new(const JxRunFoldersConfig *config);
JxRunFolders *jx_run_folders_ref(JxRunFolders *folders);
/* Dropping the last reference removes the snapshots. */
void jx_run_folders_unref(JxRunFolders *folders);

/* The folder or the URL that stands for OWNER/REPO, or NULL. */
const char *jx_run_folders_override(const JxRunFolders *folders, const char *repository);
/* The run's one snapshot of a folder, taken at the first call. Blocks. */
const JxSnapshot *jx_run_folders_snapshot(JxRunFolders *folders, const char *folder,
                                          JxSnapshotUse use, GError **error);
/* A digest of the uncommitted changes that checkouts get, or NULL if there are none. Blocks. */
char *jx_run_folders_changes(JxRunFolders *folders);
