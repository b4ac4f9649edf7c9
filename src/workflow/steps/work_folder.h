/* A job's scratch folder, laid out as a runner's work folder is.
 *
 * Steps reach every file through this module, by its path as they see it: scripts, command files,
 * the event, and actions. Only this module knows that the folder is on this machine's disk. A
 * container may change anything in it, so this machine's kernel never follows a link there. */
#pragma once

#include "base/scratch.h"
#include "sandbox/sandbox.h"
#include "workflow/builtin/file_reader.h"

/* Where a Docker action finds the workspace. */
#define JX_ACTION_WORKSPACE "/github/workspace"

typedef struct {
    char *root;
    char *workspace, *temp, *command_files, *actions;
    char *home, *event;
    char *tools;    /* the tool cache, which is not below the root */
    char *programs; /* has the `docker` link of a host job */
} JxJobPaths;

typedef struct {
    JxJobPaths paths; /* as the job's steps see them */
    /* What the job's container mounts, with the root first; NULL for a job on this machine. */
    JxPathMap *mounts;
    bool has_alias; /* the container has the root at this machine's path too */
    JxFiles *files; /* the sandbox's, once that is open */

    char *scratch; /* where the root is before the job and after it */
    JxNumberedFolder numbered;

    /* The rest is private. */
    JxJobPaths here;
    int root_fd;
    bool is_shared;
    const JxSandbox *pod; /* which has a copy of the folder; or NULL */
} JxWorkFolder;

/* With `on_host` its path repeats from run to run, since what a cache restores may hold that path.
 */
JxWorkFolder *jx_work_folder_new(const json_t *github, bool on_host, GError **error);
/* Leaves the folder at its scratch path. Accepts NULL. */
void jx_work_folder_free(JxWorkFolder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxWorkFolder, jx_work_folder_free)

/* For a job on this machine: makes `program` (or NULL) its `docker`. */
bool jx_work_folder_link_docker(const JxWorkFolder *folder, const char *program, GError **error);
/* For a job in a container: sets `mounts`, and changes `paths` to the container's. An alias lets a
 * step name the workspace in a bind for the engine, which knows only this machine's paths. */
bool jx_work_folder_mount(JxWorkFolder *folder, bool with_alias, GError **error);
/* The steps' sandbox is open. */
void jx_work_folder_attach(JxWorkFolder *folder, const JxSandbox *sandbox);
/* What a Docker action's container mounts, with the root first. */
JxPathMap *jx_work_folder_action_mounts(JxWorkFolder *folder, GError **error);

/* A path of the steps as a context gives it: by its alias, if there is one. */
json_t *jx_work_folder_for_context(const JxWorkFolder *folder, const char *path);
/* A copy of any text in which each use of the alias has become the steps' own path. */
char *jx_work_folder_without_alias(const JxWorkFolder *folder, const char *text);
/* These copy any text, and translate a path that it starts with: from this machine's to the steps',
 * and back. */
char *jx_work_folder_inside(const JxWorkFolder *folder, const char *text);
char *jx_work_folder_outside(const JxWorkFolder *folder, const char *text);

/* The next four are for a path below the root, and make the folders that a step has removed. */

/* A new file, which a container's user can read and write. It can be made on a full disk. */
bool jx_work_folder_put(const JxWorkFolder *folder, const char *path, const char *text,
                        GError **error);
/* For a job in a pod: moves files from there to here, where they have been put before. */
void jx_work_folder_bring(const JxWorkFolder *folder, const char *const *paths, int max_mib,
                          JxDone done, void *data);
/* Reads a plain file as UTF-8, and removes it. NULL with no error if it is empty or gone. */
char *jx_work_folder_take(const JxWorkFolder *folder, const char *path, int max_mib,
                          GError **error);
/* Makes a folder, and gives the path at which this machine can fill it. */
char *jx_work_folder_make(const JxWorkFolder *folder, const char *path, GError **error);

/* These follow links as the steps would. In a container, a path that leads out of its mounts is
 * JX_ERROR_DENIED. */

/* A text file; JX_ERROR_NOT_FOUND if there is no plain file. */
char *jx_work_folder_read(const JxWorkFolder *folder, const char *path, size_t limit,
                          GError **error);
/* The path of a file or folder on this machine, for a build. */
char *jx_work_folder_locate(const JxWorkFolder *folder, const char *path, GError **error);
