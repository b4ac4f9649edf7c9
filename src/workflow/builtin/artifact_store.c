#include "workflow/builtin/artifact_store.h"

#include "base/files.h"
#include "base/text.h"
#include "workflow/builtin/copy.h"
#include "workflow/builtin/hash_files.h"
#include "workflow/builtin/name_pattern.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A store within the store, by id. No artifact's name has a colon. */
#define REPLACED ":replaced"

/* GitHub keeps these out, for the sake of Windows. */
#define NOT_IN_PATHS "\":<>|*?\r\n"
#define NOT_IN_NAMES NOT_IN_PATHS "\\/"

bool jx_artifact_check_name(const char *name, GError **error)
{
    return (*name && !strpbrk(name, NOT_IN_NAMES) && !g_str_equal(name, ".") &&
            !g_str_equal(name, "..")) ||
           jx_fail(error, JX_ERROR_INVALID,
                   "'%s' is not a valid artifact name; leave out \" : < > | * ? \\ and /", name);
}

bool jx_artifact_check_file_name(const char *name, GError **error)
{
    return !strpbrk(name, NOT_IN_PATHS) ||
           jx_fail(error, JX_ERROR_INVALID,
                   "an artifact cannot hold %s; leave \" : < > | * and ? out of file names", name);
}

/* Jobs can often write to the store, and a record's name and id become parts of paths. */
static bool is_sound(const json_t *record)
{
    const char *name = jx_json_string(record, "name"), *id = jx_json_string(record, "id");
    return name && jx_artifact_check_name(name, NULL) && id && *id &&
           !id[strspn(id, G_CSET_DIGITS)];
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

json_t *jx_artifacts_current(const JxRunFolders *folders, const json_t *github)
{
    const char *kept = jx_json_string(github, JX_KEPT_KEY);
    json_auto_t *all = jx_artifacts_list(folders->artifacts);
    json_auto_t *by_name = json_object();
    size_t index;
    json_t *record;
    json_array_foreach(all, index, record) {
        g_autofree char *word = g_strconcat(" ", jx_json_string(record, "id"), " ", NULL);
        if (!jx_json_is(record, "attempt", folders->attempt_id) && !(kept && strstr(kept, word)))
            continue;
        const char *deleted;
        const json_t *unused;
        json_object_foreach(json_object_get(record, "deletes"), deleted, unused)
            json_object_del(by_name, deleted);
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

json_t *jx_artifacts_find(const json_t *records, const char *member, const char *value)
{
    for (size_t i = 0; i < json_array_size(records); i++) {
        if (jx_json_is(json_array_get(records, i), member, value))
            return json_array_get(records, i);
    }
    return NULL;
}

json_t *jx_artifacts_matching(const json_t *records, const char *pattern, GError **error)
{
    g_autoptr(JxNamePattern) matcher = jx_name_pattern_new(pattern, error);
    if (!matcher)
        return NULL;
    json_t *matching = json_array(), *record;
    size_t index;
    json_array_foreach(records, index, record) {
        if (jx_name_pattern_matches(matcher, jx_json_string(record, "name")))
            json_array_append(matching, record);
    }
    return matching;
}

bool jx_artifacts_remove(const char *store, const json_t *stale, GError **error)
{
    json_auto_t *all = jx_artifacts_list(store);
    json_auto_t *deleted = json_object();
    /* From the newest, so that the newest of a name that remains gets its place. */
    for (size_t i = json_array_size(all); i-- > 0;) {
        const json_t *record = json_array_get(all, i);
        const char *path = jx_json_string(record, "path"), *name = jx_json_string(record, "name");
        if (json_object_get(stale, jx_json_string(record, "id"))) {
            if (!jx_entry_remove(path, error))
                return false;
            continue;
        }
        g_autofree char *entry = g_build_filename(store, name, NULL);
        if (!json_object_get(deleted, name))
            rename(path, entry); /* This fails while a newer artifact is there. */
        json_object_update(deleted, json_object_get(record, "deletes"));
    }
    /* Each of these goes only if it is empty. */
    g_autofree char *replaced = g_build_filename(store, REPLACED, NULL);
    rmdir(replaced);
    rmdir(store);
    return true;
}

static bool add_to_digest(JxWalkEntry *entry, void *sum, GError **error)
{
    g_checksum_update(sum, (const guchar *)entry->relative, (gssize)strlen(entry->relative) + 1);
    return !S_ISREG(entry->status.st_mode) || jx_digest_file(sum, entry->at, entry->path, error);
}

char *jx_artifact_digest(const char *entry, GError **error)
{
    g_autofree char *files = jx_entry_files(entry);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    if (!jx_walk((JxFileAt){AT_FDCWD, files}, files, add_to_digest, sum, error))
        return NULL;
    return g_strdup(g_checksum_get_string(sum));
}

/* A record's "size". Stored records are compared with it, so its words must not change. */
static char *size_of(const char *entry)
{
    JxEntrySize size = jx_entry_measure(entry);
    return g_strdup_printf("%" G_GINT64_FORMAT " files, %" G_GINT64_FORMAT " bytes", size.files,
                           size.bytes);
}

bool jx_artifact_is_whole(const json_t *record)
{
    g_autofree char *size = size_of(jx_json_string(record, "path"));
    return !jx_json_string(record, "size") || jx_json_is(record, "size", size);
}

typedef struct {
    const char *entry, *folder;
    bool skip_hidden;
    JxLocator locator;
} Adding;

/* An entry's files never change, so two entries can share them. */
static bool add_file(JxWalkEntry *entry, void *data, GError **error)
{
    Adding *adding = data;
    g_autofree char *relative =
        g_build_filename(JX_ENTRY_FILES, adding->folder, entry->relative, NULL);
    entry->skip = adding->skip_hidden && strstr(relative, "/.");
    if (entry->skip || !S_ISREG(entry->status.st_mode))
        return true;
    JxFileAt to = jx_locate(&adding->locator, adding->entry, relative, JX_MAKE);
    if (linkat(entry->at.folder, entry->at.name, to.folder, to.name, 0) == 0 || errno == EEXIST)
        return true;
    g_auto(JxCopy) copy = {JX_COPY_CONTENT};
    return jx_copy_one(&copy, entry->at, adding->entry, relative, entry->path, error);
}

bool jx_artifact_add_to(const json_t *record, const JxStaging *staging, const char *folder,
                        bool skip_hidden, GError **error)
{
    g_autofree char *files = jx_entry_files(jx_json_string(record, "path"));
    Adding adding = {staging->path, folder, skip_hidden};
    bool added = jx_walk((JxFileAt){AT_FDCWD, files}, files, add_file, &adding, error);
    jx_locator_clear(&adding.locator);
    return added;
}

/* Takes away what is stored under `name`. A job's own artifact is removed, since no --resume can
 * need it, unless its record is what deletes others. */
static bool free_name(const char *store, const char *name, const char *uploader, GError **error)
{
    g_autofree char *entry = g_build_filename(store, name, NULL);
    if (!g_file_test(entry, G_FILE_TEST_EXISTS))
        return true;
    json_auto_t *old = jx_entry_read_record(entry);
    if (!is_sound(old) || (jx_json_is(old, "uploader", uploader) && !jx_json_at(old, "deletes")))
        return jx_entry_remove(entry, error);
    g_autofree char *replaced = g_build_filename(store, REPLACED, NULL);
    g_autofree char *aside = g_build_filename(replaced, jx_json_string(old, "id"), NULL);
    return jx_make_folder(replaced, error) &&
           (rename(entry, aside) == 0 || jx_fail_errno(error, "cannot replace %s", entry));
}

static bool handle_taken_name(const JxRunFolders *folders, const json_t *github,
                              const JxNewArtifact *artifact, GError **error)
{
    json_auto_t *current = jx_artifacts_current(folders, github);
    const json_t *old = jx_artifacts_find(current, "name", artifact->name);
    if (!old || artifact->if_taken == JX_IF_TAKEN_REPLACE)
        return true;
    if (artifact->if_taken == JX_IF_TAKEN_EXTEND)
        return jx_artifact_add_to(old, artifact->staging, "", false, error);
    /* A record that names no uploader may be this very job's, from an earlier attempt. */
    return !jx_json_string(old, "uploader") ||
           jx_fail(error, JX_ERROR_CONFLICT,
                   "this run already has an artifact named '%s'; choose another name, or set "
                   "'overwrite: true' for upload-artifact",
                   artifact->name);
}

json_t *jx_artifact_store(JxRunFolders *folders, const json_t *github,
                          const JxNewArtifact *artifact, GError **error)
{
    JxStaging *staging = artifact->staging;
    /* Each job of a matrix may extend one artifact, and would have to read all of it again. */
    g_autofree char *digest = NULL;
    if (artifact->if_taken != JX_IF_TAKEN_EXTEND &&
        !(digest = jx_artifact_digest(staging->path, error)))
        return NULL;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&folders->artifacts_mutex);
    if (!handle_taken_name(folders, github, artifact, error))
        return NULL;

    const char *uploader = jx_json_string(github, JX_UPLOADER_KEY);
    uploader = uploader ? uploader : "";
    g_autofree char *random = jx_random_hex(12);
    g_autofree char *id = g_strdup_printf("%" G_GUINT64_FORMAT, g_ascii_strtoull(random, NULL, 16));
    g_autofree char *size = size_of(staging->path);
    json_auto_t *record =
        json_pack("{s:o, s:s, s:s*, s:s, s:s, s:s, s:I}", "name", jx_json_text(artifact->name),
                  "id", id, "digest", digest, "size", size, "attempt", folders->attempt_id,
                  "uploader", uploader, "time", (json_int_t)g_get_real_time());
    size_t index;
    const json_t *deleted;
    json_array_foreach(artifact->deleted, index, deleted)
        json_object_set_new(jx_json_ensure_object(record, "deletes"),
                            jx_json_string(deleted, "name"), json_true());

    g_autofree char *entry = g_build_filename(folders->artifacts, artifact->name, NULL);
    if (!jx_entry_write_record(staging, record, error) ||
        !free_name(folders->artifacts, artifact->name, uploader, error) ||
        !jx_staging_publish(staging, entry, error))
        return NULL;
    json_array_foreach(artifact->deleted, index, deleted) {
        const char *name = jx_json_string(deleted, "name");
        if (!g_str_equal(name, artifact->name) &&
            !free_name(folders->artifacts, name, uploader, error))
            return NULL;
    }
    jx_json_set(record, "path", json_string_nocheck(entry));
    return json_incref(record);
}
