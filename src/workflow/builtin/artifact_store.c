#include "workflow/builtin/artifact_store.h"

#include "base/files.h"
#include "base/tree.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A store within the store, by id. No artifact's name has a colon. */
#define REPLACED ":replaced"

/* Jobs can often write to the store, and both of these become parts of paths. */
static bool is_sound(const json_t *record)
{
    const char *name = jx_json_string(record, "name"), *id = jx_json_string(record, "id");
    return name && !strpbrk(name, ":/") && id && *id && !id[strspn(id, G_CSET_DIGITS)];
}

static int compare_times(const void *left, const void *right)
{
    gint64 first = jx_json_integer(*(json_t *const *)left, "time");
    gint64 second = jx_json_integer(*(json_t *const *)right, "time");
    return (first > second) - (first < second);
}

json_t *jx_artifacts_list(const char *store)
{
    g_autofree char *replaced = g_build_filename(store, REPLACED, NULL);
    json_auto_t *found = jx_store_records(store);
    json_auto_t *aside = jx_store_records(replaced);
    json_array_extend(found, aside);
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(found); i++) {
        if (is_sound(json_array_get(found, i)))
            g_ptr_array_add(sorted, json_array_get(found, i));
    }
    g_ptr_array_sort(sorted, compare_times);
    json_t *records = json_array();
    for (guint i = 0; i < sorted->len; i++)
        json_array_append(records, sorted->pdata[i]);
    return records;
}

json_t *jx_artifacts_current(const char *store, const char *attempt, const char *kept)
{
    json_auto_t *all = jx_artifacts_list(store);
    json_auto_t *by_name = json_object();
    size_t index;
    json_t *record;
    json_array_foreach(all, index, record) {
        g_autofree char *word = g_strconcat(" ", jx_json_string(record, "id"), " ", NULL);
        if (!jx_json_is(record, "attempt", attempt) && !strstr(kept, word))
            continue;
        /* An object keeps the order of insertion, which is to be that of the uploads. */
        json_object_del(by_name, jx_json_string(record, "name"));
        json_object_set(by_name, jx_json_string(record, "name"), record);
    }
    json_t *records = json_array();
    const char *name;
    json_object_foreach(by_name, name, record)
        json_array_append(records, record);
    return records;
}

bool jx_artifacts_remove(const char *store, const json_t *stale, GError **error)
{
    json_auto_t *all = jx_artifacts_list(store);
    /* From the newest, so that the newest of a name that remains gets its place. */
    for (size_t i = json_array_size(all); i-- > 0;) {
        const json_t *record = json_array_get(all, i);
        const char *path = jx_json_string(record, "path");
        g_autofree char *entry = g_build_filename(store, jx_json_string(record, "name"), NULL);
        if (!json_object_get(stale, jx_json_string(record, "id")))
            rename(path, entry); /* This fails while a newer artifact is there. */
        else if (!jx_entry_remove(path, error))
            return false;
    }
    /* Each of these goes only if it is empty. */
    g_autofree char *replaced = g_build_filename(store, REPLACED, NULL);
    rmdir(replaced);
    rmdir(store);
    return true;
}

typedef struct {
    gint64 files, bytes;
} Size;

static bool add_size(JxWalkEntry *entry, void *data, GError **error)
{
    Size *size = data;
    if (S_ISREG(entry->status.st_mode)) {
        size->files++;
        size->bytes += entry->status.st_size;
    }
    return true;
}

char *jx_artifact_measure(const char *entry)
{
    g_autofree char *files = g_build_filename(entry, JX_ENTRY_FILES, NULL);
    Size size = {0};
    jx_walk((JxFileAt){AT_FDCWD, files}, files, add_size, &size, NULL);
    return g_strdup_printf("%" G_GINT64_FORMAT " files, %" G_GINT64_FORMAT " bytes", size.files,
                           size.bytes);
}

bool jx_artifact_is_whole(const json_t *record)
{
    g_autofree char *size = jx_artifact_measure(jx_json_string(record, "path"));
    return !jx_json_string(record, "size") || jx_json_is(record, "size", size);
}

bool jx_artifact_set_aside(const char *store, const json_t *record, GError **error)
{
    const char *path = jx_json_string(record, "path");
    if (!is_sound(record))
        return jx_entry_remove(path, error);
    g_autofree char *replaced = g_build_filename(store, REPLACED, NULL);
    g_autofree char *aside = g_build_filename(replaced, jx_json_string(record, "id"), NULL);
    return jx_make_folder(replaced, error) &&
           (rename(path, aside) == 0 || jx_fail_errno(error, "cannot replace %s", path));
}
