/* Runs git, and finds what a ref stands for. These block. */
#pragma once

#include "base/error.h"

#define JX_GIT(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Makes this process's environment fit for git; only for a child (child.h). With a token, git
 * shows it to `server_url` alone. */
void jx_git_prepare(const char *server_url, const char *token);
/* The settings that do the same from a repository's config file. */
char *jx_git_token_config(const char *server_url, const char *token);
/* Appends to that file. */
bool jx_git_add_config(const char *folder, const char *text, GError **error);

/* Runs no hook, takes no optional lock, and starts nothing in the background. */
GString *jx_git_output(const char *folder, const char *const *words, const char *input,
                       GError **error);
bool jx_git(const char *folder, const char *const *words, GError **error);
/* The first line of its output, or NULL if it fails. */
char *jx_git_line(const char *folder, const char *const *words);

bool jx_git_is_commit_id(const char *text);
/* Whether `location` is a folder with a .git of its own. */
bool jx_git_is_working_tree(const char *location);
/* Whether it is a folder, but no repository. */
bool jx_git_is_plain_folder(const char *location);

typedef struct {
    char *commit;
    char *ref; /* "refs/heads/main", "refs/tags/v1"; "" for a bare commit */
} JxRevision;

/* A branch, a tag, a full ref or a commit at a URL or in a folder; "" is its HEAD.
 * JX_ERROR_NOT_FOUND if the repository answers, but has no such ref. */
JxRevision *jx_git_resolve(const char *location, const char *ref, GError **error);
/* What a working tree has checked out; both parts are "" before its first commit. */
JxRevision *jx_git_head(const char *folder, GError **error);
/* Whether `ref` is that branch, or that commit. */
bool jx_revision_is(const JxRevision *revision, const char *ref);
void jx_revision_free(JxRevision *revision);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxRevision, jx_revision_free)
