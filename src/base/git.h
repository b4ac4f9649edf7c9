/* Runs git, and finds what a ref stands for. These block. */
#pragma once

#include "base/error.h"

#define JX_GIT(...) ((const char *const[]){__VA_ARGS__, NULL})

#define JX_BRANCHES "refs/heads/"
#define JX_ORIGIN_BRANCHES "refs/remotes/origin/"
#define JX_TAGS "refs/tags/"
#define JX_NO_COMMIT "0000000000000000000000000000000000000000"

/* git sends the token to `server_url` alone. */
typedef struct {
    const char *server_url, *token;
} JxGitToken;

/* The lines that make git send the token, for a repository's config file. */
char *jx_git_token_config(const JxGitToken *token);
/* Appends `text` to the config file of the repository in `folder`. */
bool jx_git_add_config(const char *folder, const char *text, GError **error);
/* An address without the USER:PASSWORD@ that an HTTP one may have. */
char *jx_git_without_login(const char *address);
/* The NAME=VALUE that lets git read the objects in the folder `objects` too. */
char *jx_git_alternates_variable(const char *objects);

/* All but `folder` may be NULL. */
typedef struct {
    const char *folder;
    const JxGitToken *token;
    const char *address; /* git uses the login in it for the addresses of that host */
    const GString *input;
    const char *const *env; /* as for JxProgramCall */
} JxGitCall;

/* git runs no hook, takes no optional lock, asks nothing, and starts nothing in the background. */
GString *jx_git_call(const JxGitCall *call, const char *const *words, GError **error);
bool jx_git_run(const JxGitCall *call, const char *const *words, GError **error);
bool jx_git(const char *folder, const char *const *words, GError **error);
GString *jx_git_output(const char *folder, const char *const *words, GError **error);
/* The first line of its output, or NULL if it fails. */
char *jx_git_line(const char *folder, const char *const *words);

bool jx_git_is_commit_id(const char *text);
/* Whether `location` is a folder with a .git of its own. */
bool jx_git_is_working_tree(const char *location);
/* Whether it is a working tree or a plain folder, and not a URL or a bare repository. */
bool jx_git_has_files(const char *location);

typedef struct {
    char *commit;
    char *ref; /* "refs/heads/main", "refs/tags/v1"; "" for a bare commit */
} JxRevision;

/* A branch, a tag, a full ref or a commit at a URL or in a folder; "" is its HEAD.
 * JX_ERROR_NOT_FOUND if the repository answers, but has no such ref. */
JxRevision *jx_git_resolve(const char *location, const char *ref, const JxGitToken *token,
                           GError **error);
/* What a working tree has checked out; both parts are "" before its first commit. */
JxRevision *jx_git_head(const char *folder, GError **error);
/* Whether `ref` names the revision's branch or its commit. */
bool jx_revision_is(const JxRevision *revision, const char *ref);
void jx_revision_free(JxRevision *revision);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxRevision, jx_revision_free)

/* Makes a repository for the revision, with no objects yet. `origin` is an address, or NULL. */
bool jx_git_init(const char *folder, const JxRevision *revision, const char *origin,
                 GError **error);
/* Once it has the commit. As after a push, the branch and its origin are both at the commit. */
bool jx_git_set_head(const char *folder, const JxRevision *revision, GError **error);

/* The files at and below `folder` that git does not ignore. Of the paths in `left_out`, only what
 * git tracks is listed. Each entry is a letter, a space, a name and a NUL. The letter is H for a
 * file that git compares with its index, S for one that a sparse working tree may lack, and another
 * for the rest. A file in conflict is listed for each side, and a '/' ends the name of a repository
 * that merely lies inside this one. */
GString *jx_git_list_files(const char *folder, const char *const *left_out, GError **error);
