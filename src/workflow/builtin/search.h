/* Finds a job's files by the patterns of @actions/glob, as artifacts, caches and hashFiles() take
 * them: one on a line, with `*`, `?`, `[...]` and `**`; a leading `!` excludes, and the last match
 * decides. A folder that matches brings all that it holds. */
#pragma once

#include "workflow/builtin/file_reader.h"

typedef struct {
    char *text;   /* as it is written, without its '!' */
    char *root;   /* absolute: the names before the first one with a wildcard */
    char **parts; /* the names after it */
    bool excludes, folders_only;
} JxSearchPattern;

/* Which symbolic links a walk follows. It visits the others as links. */
typedef enum {
    JX_FOLLOW_NONE,
    JX_FOLLOW_ROOTS, /* only a root that is itself a link */
    JX_FOLLOW_ALL,
} JxSearchLinks;

typedef struct {
    GPtrArray *patterns; /* of JxSearchPattern */
    GPtrArray *roots;    /* where the search starts: the patterns' roots, none within another */
    /* Set these before a walk. */
    JxSearchLinks links;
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

/* Visits files, folders and links in sorted order, a folder before what it holds. As on GitHub, it
 * fails if a pattern has "..", or a "." after its start. */
bool jx_search_walk(const JxSearch *search, JxFileReader *reader, JxMatchVisitor visit, void *data,
                    GError **error);
