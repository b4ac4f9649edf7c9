#include "workflow/builtin/store.h"

#include "base/files.h"
#include "base/owner.h"
#include "base/scratch.h"
#include "base/text.h"
#include "base/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    FORMAT_VERSION = 1,
    MAX_RECORD_BYTES = 1 << 20,
};

static void purge(const char *store)
{
    g_autoptr(GDir) folder = g_dir_open(store, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        if (*name != ':' || !jx_owner_is_dead(name + 1))
            continue;
        g_autofree char *path = g_build_filename(store, name, NULL);
        jx_remove_tree(path, NULL);
    }
}

static char *folder_in(const char *store, GError **error)
{
    purge(store);
    g_autofree char *random = jx_random_hex(12);
    g_autofree char *path = g_strconcat(store, "/:", jx_owner_self(), "-", random, NULL);
    return jx_make_folder(path, error) ? g_steal_pointer(&path) : NULL;
}

JxStaging *jx_staging_new(const char *store, GError **error)
{
    g_autofree char *path = store ? folder_in(store, error) : jx_scratch_folder("builtin", error);
    if (!path)
        return NULL;
    char *real = realpath(path, NULL);
    if (!real) {
        jx_fail_errno(error, "cannot use %s", path);
        return NULL;
    }
    return g_memdup2(&(JxStaging){real}, sizeof(JxStaging));
}

void jx_staging_free(JxStaging *staging)
{
    if (!staging)
        return;
    jx_discard_at(AT_FDCWD, staging->path);
    free(staging->path);
    g_free(staging);
}

bool jx_staging_publish(JxStaging *staging, const char *entry, GError **error)
{
    if (rename(staging->path, entry) == 0)
        return true;
    if (errno == ENOTEMPTY || errno == EEXIST)
        return jx_fail(error, JX_ERROR_CONFLICT, "another job has just stored %s", entry);
    return jx_fail_errno(error, "cannot store %s", entry);
}

char *jx_entry_files(const char *entry)
{
    return g_build_filename(entry, JX_ENTRY_FILES, NULL);
}

static bool add_size(JxWalkEntry *entry, void *data, GError **error)
{
    JxEntrySize *size = data;
    size->names++;
    if (S_ISREG(entry->status.st_mode)) {
        size->files++;
        size->bytes += entry->status.st_size;
    }
    return true;
}

JxEntrySize jx_entry_measure(const char *entry)
{
    g_autofree char *files = jx_entry_files(entry);
    JxEntrySize size = {0};
    bool measured = jx_walk((JxFileAt){AT_FDCWD, files}, files, add_size, &size, NULL);
    return measured ? size : (JxEntrySize){0};
}

bool jx_entry_write_record(const JxStaging *staging, json_t *record, GError **error)
{
    jx_json_set(record, "version", json_integer(FORMAT_VERSION));
    g_autofree char *text = jx_json_dump(record, JSON_INDENT(2));
    g_autofree char *path = g_build_filename(staging->path, JX_ENTRY_RECORD, NULL);
    return jx_replace_file(path, text, strlen(text), error);
}

json_t *jx_entry_read_record(const char *entry)
{
    g_autofree char *path = g_build_filename(entry, JX_ENTRY_RECORD, NULL);
    json_auto_t *record = jx_json_load_file(path, MAX_RECORD_BYTES, NULL);
    if (jx_json_integer(record, "version") != FORMAT_VERSION)
        return NULL;
    jx_json_set(record, "path", json_string_nocheck(entry));
    return json_incref(record);
}

json_t *jx_store_records(const char *store)
{
    json_t *records = json_array();
    g_autoptr(GDir) folder = g_dir_open(store, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *entry = g_build_filename(store, name, NULL);
        json_t *record = *name == ':' ? NULL : jx_entry_read_record(entry);
        if (record)
            json_array_append_new(records, record);
    }
    return records;
}

bool jx_entry_remove(const char *entry, GError **error)
{
    g_autofree char *store = g_path_get_dirname(entry);
    g_autoptr(JxStaging) bin = jx_staging_new(store, error);
    return bin && (rename(entry, bin->path) == 0 || errno == ENOENT ||
                   jx_fail_errno(error, "cannot remove %s", entry));
}
