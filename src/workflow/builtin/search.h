/* Finds a job's files by the patterns of @actions/glob, as artifacts, caches and hashFiles() take
 * them: one on a line, with `*`, `?`, `[...]` and `**`; a leading `!` excludes, and the last match
 * decides. A folder that matches brings all that it holds. */
#pragma once

#include "workflow/builtin/file_reader.h"

typedef struct {
    char *root;   /* absolute: the part before the first wildcard */
    char **parts; /* the names after it */
    bool excludes, folders_only;
} JxSearchPattern;

typedef struct {
    GPtrArray *patterns; /* of JxSearchPattern */
    GPtrArray *roots;    /* where the search starts: the patterns' roots, none within another */
    /* Set these before a walk. */
    bool follow_links;
    bool skip_hidden;
    const struct stat *skipped; /* a folder to leave out, or NULL */
} JxSearch;

JxSearch *jx_search_new(const JxFileReader *reader, const char *lines, GError **error);
void jx_search_free(JxSearch *search);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxSearch, jx_search_free)

typedef struct {
    const char *path; /* as the pattern spells it */
    const char *real;
    const char *root; /* the one of JxSearch.roots that it is within */
    struct stat status;
} JxMatch;

typedef bool (*JxMatchVisitor)(const JxMatch *match, void *data, GError **error);

/* Visits files, folders and links in sorted order, a folder before what it holds. A root that is a
 * link is always followed. */
bool jx_search_walk(const JxSearch *search, JxFileReader *reader, JxMatchVisitor visit, void *data,
                    GError **error);
