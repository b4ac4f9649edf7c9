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
} JxFileList;

JxFileList *jx_file_list_new(void);
void jx_file_list_free(JxFileList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxFileList, jx_file_list_free)

/* Adds what goes of `folder`, which is one of `folders`. */
bool jx_file_list_add(JxFileList *list, const GPtrArray *folders, const JxSentFolder *folder,
                      GError **error);
/* Adds those of `paths`, which are relative to `folder`, that exist. */
bool jx_file_list_add_paths(JxFileList *list, const GPtrArray *folders, const JxSentFolder *folder,
                            char *const *paths, GError **error);
/* Fails, naming the largest folders, if it is over JOBEXEC_WORKSPACE_LIMIT. */
bool jx_file_list_check_size(const JxFileList *list, const GPtrArray *folders, GError **error);
/* Each path is then there once, and a folder comes before what it holds. */
void jx_file_list_sort(JxFileList *list);
/* After that. NULL if it is not listed. */
const JxListed *jx_file_list_find(const JxFileList *list, const char *path);
