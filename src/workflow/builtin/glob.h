/* The patterns of @actions/glob, as artifacts, caches and hashFiles() take them: one on a line,
 * with `*`, `?`, `[...]` and `**`; a leading `!` excludes, and the last match decides. A folder
 * that matches brings all that it holds. */
#pragma once

#include "workflow/builtin/disk.h"

typedef struct {
    char *root;   /* absolute: the part before the first wildcard */
    char **parts; /* the names after it */
    bool excludes, folders_only;
} JxGlobPattern;

typedef struct {
    GPtrArray *patterns; /* of JxGlobPattern */
    GPtrArray *roots;    /* where the search starts: the patterns' roots, none within another */
    /* Set these before a walk. */
    bool follow_links;
    bool skip_hidden;
    const struct stat *skipped; /* a folder to leave out, or NULL */
    bool mounts_only; /* never ask the engine for files, as a walk outside a child must not */
} JxGlob;

JxGlob *jx_glob_new(const JxView *view, const char *lines, GError **error);
void jx_glob_free(JxGlob *glob);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxGlob, jx_glob_free)

typedef struct {
    const char *path; /* as the pattern spells it */
    const char *real;
    const char *root; /* the one of JxGlob.roots that it is within */
    struct stat status;
} JxMatch;

typedef bool (*JxMatchVisitor)(const JxMatch *match, void *data, GError **error);

/* Visits files, folders and links in sorted order, a folder before what it holds. A root that is a
 * link is always followed. */
bool jx_glob_walk(const JxGlob *glob, JxDisk *disk, JxMatchVisitor visit, void *data,
                  GError **error);
