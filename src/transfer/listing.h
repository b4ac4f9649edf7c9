/* The files that go. These block. */
#pragma once

#include "transfer/folders.h"

typedef struct {
    const char *path; /* below the copy */
    guint64 version;  /* see jx_version_of() */
    gint64 size;      /* 0 unless it is a regular file */
    gint64 changed;   /* in nanoseconds since 1970 */
} JxListed;

typedef struct {
    GArray *files; /* of JxListed */
    GStringChunk *paths;
} JxListing;

JxListing *jx_listing_new(void);
void jx_listing_free(JxListing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxListing, jx_listing_free)

/* Adds what goes of `folder`, which is one of `folders`. */
bool jx_listing_add(JxListing *listing, const GPtrArray *folders, const JxFolder *folder,
                    GError **error);
/* Fails, naming the largest folders, if it is over JOBEXEC_WORKSPACE_LIMIT. */
bool jx_listing_check_size(const JxListing *listing, const GPtrArray *folders, GError **error);
/* Each path is then there once, and a folder comes before what it holds. */
void jx_listing_sort(JxListing *listing);
/* After that. NULL if it is not listed. */
const JxListed *jx_listing_find(const JxListing *listing, const char *path);
