/* The entries of actions/cache on disk, which all of a user's runs share. An entry holds a tree for
 * each root of its step's `path`, by number. It stores no path, so it cannot choose where it is
 * restored. */
#pragma once

#include "base/json.h"
#include "workflow/builtin/file_writer.h"
#include "workflow/builtin/search.h"

typedef struct {
    char *folder;
    char *scope;       /* a digest of the project and the `path`; new entries get it */
    char *older_scope; /* entries with this one are found too; or NULL */
} JxCacheStore;

/* The record of the entry with exactly this key; else, with `prefix`, of the newest whose key
 * starts so; else NULL. */
json_t *jx_cache_find(const JxCacheStore *store, const char *key, bool prefix);
/* An entry that is damaged is removed, and nothing of it is written. */
bool jx_cache_restore(const json_t *record, const JxSearch *search, JxFileReader *reader,
                      JxFileWriter *writer, GError **error);
/* Saves, then removes the entries that were used longest ago until all fit in `limit`. *bytes is
 * the entry's size. The record's "bound_to" is the workspace, if its files work nowhere else. */
bool jx_cache_save(const JxCacheStore *store, const char *key, const JxSearch *search,
                   JxFileReader *reader, gint64 limit, gint64 *bytes, GError **error);
