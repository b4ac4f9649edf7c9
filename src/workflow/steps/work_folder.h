/* A job's scratch folder, laid out as a runner's work folder is. A container may change anything
 * in it, so the files that we write and read there are reached without following a link. */
#pragma once

#include "base/json.h"
#include "base/scratch.h"

/* Paths on this machine. */
typedef struct {
    char *scratch; /* where the root is before the job and after it */
    JxNumberedFolder numbered;
    const char *root; /* the numbered path, or with none the scratch one */
    char *work;       /* GITHUB_WORKSPACE */
    char *temp, *command_files;
    char *home;                 /* a container's HOME */
    char *event_folder, *event; /* the payload */
    char *tools;                /* the tool cache, which is not below the root */
    char *programs;             /* for the `docker` link; not made here */
    char *spares;               /* files that hold space, so that steps can start on a full disk */
    int root_fd;
    bool is_shared;
} JxWorkFolder;

/* With `on_host` its path repeats from run to run, since what a cache restores may hold that path.
 */
JxWorkFolder *jx_work_folder_new(const json_t *github, bool on_host, GError **error);
/* Leaves the folder at its scratch path. Accepts NULL. */
void jx_work_folder_free(JxWorkFolder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxWorkFolder, jx_work_folder_free)
/* Lets a container work here, whichever user it runs as. */
bool jx_work_folder_share(JxWorkFolder *folder, GError **error);
/* Lets any user of a container add to the tool cache. */
void jx_work_folder_share_tools(const JxWorkFolder *folder);

/* A descriptor of `folder`, which is below the root, or -1. It is made again if a step has removed
 * it. */
int jx_work_folder_open(const JxWorkFolder *folder, const char *path, GError **error);
/* A new file in such a folder, which a container's user can read and write. On a full disk it is
 * made of a spare file. */
bool jx_work_folder_write(const JxWorkFolder *folder, int path, const char *name, const char *text,
                          GError **error);

/* Fails if `path` exists and, with its links followed, is not below the root. */
bool jx_work_folder_confine(const JxWorkFolder *folder, const char *path, GError **error);
