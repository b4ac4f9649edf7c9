/* Folders that appear and disappear whole: the entries of the stores on disk. */
#pragma once

#include "base/json.h"

/* A private folder that is removed when it is freed, unless it was published. */
typedef struct {
    char *path; /* without links */
} JxStaging;

/* Makes a staging folder in `store`, or among the scratch folders if that is NULL. The store is
 * made if need be, and cleared of what dead processes left. The staging folder's name starts with
 * ':', which no entry's name does. */
JxStaging *jx_staging_new(const char *store, GError **error);
void jx_staging_free(JxStaging *staging);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxStaging, jx_staging_free)
/* Renames the staging folder to `entry`. JX_ERROR_CONFLICT if that is taken. */
bool jx_staging_publish(JxStaging *staging, const char *entry, GError **error);

/* An entry with a record holds the folder "files" and the file "entry.json". */
#define JX_ENTRY_FILES "files"
#define JX_ENTRY_RECORD "entry.json"

char *jx_entry_files(const char *entry);

typedef struct {
    gint64 names;        /* of files, folders and links, with the folder "files" itself */
    gint64 files, bytes; /* holes and further hard links count in full */
} JxEntrySize;

/* All zeros if the entry's files cannot be read. */
JxEntrySize jx_entry_measure(const char *entry);
/* Adds the format's version to the record. */
bool jx_entry_write_record(const JxStaging *staging, json_t *record, GError **error);
/* The record, with the entry as its "path". NULL if it is missing or of another version. */
json_t *jx_entry_read_record(const char *entry);
/* The records of all entries, as an array. */
json_t *jx_store_records(const char *store);
/* Takes an entry away in one step, then deletes it. */
bool jx_entry_remove(const char *entry, GError **error);
