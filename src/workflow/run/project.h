/* The user's repository, as far as an event needs to describe it. */
#pragma once

#include "base/error.h"

/* A fact that cannot be known (no git, no commit, no remote) has a harmless default. */
typedef struct {
    char *root;      /* absolute */
    bool is_git;     /* the root is the top of a git working tree */
    bool has_remote; /* `name` is the remote's, not a default */
    char *name;      /* OWNER/REPO, or local/FOLDER */
    char *server_url;
    char *ref;    /* refs/heads/... or refs/tags/... */
    char *sha;    /* forty zeros before the first commit */
    char *parent; /* likewise, at the first commit */
    char *default_branch;
    char *actor;
    char *message, *author_name, *author_email, *timestamp; /* of the last commit */
} JxProject;

/* The folder whose .github/workflows holds the file; for a file elsewhere, the repository that we
 * are in, or else the current folder. */
char *jx_project_root(const char *workflow_path);
/* The project in that folder. */
JxProject *jx_project_find(const char *workflow_path, GError **error);
void jx_project_free(JxProject *project);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxProject, jx_project_free)

/* What --base names. */
typedef struct {
    char *sha;
    char *branch; /* the default branch, when it names none */
} JxBase;

JxBase *jx_project_base(const JxProject *project, const char *revision, GError **error);
void jx_base_free(JxBase *base);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxBase, jx_base_free)

/* The paths in which the working tree differs from `base`, or with `from_fork` from the commit at
 * which the two parted. New files count unless git ignores them, or they are in the folder `out`
 * (or NULL). */
char **jx_project_changes(const JxProject *project, const JxBase *base, bool from_fork,
                          const char *out, GError **error);

/* "main" for refs/heads/main, "v1" for refs/tags/v1, "7/merge" for refs/pull/7/merge. */
const char *jx_ref_name(const char *ref);
/* Takes OWNER/REPO and the server's address from a remote's URL. False for a local path. */
bool jx_remote_parse(const char *url, char **server_url, char **name);
