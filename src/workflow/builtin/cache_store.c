#include "workflow/builtin/cache_store.h"

#include "base/files.h"
#include "base/units.h"
#include "base/worker.h"
#include "workflow/builtin/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <time.h>

enum {
    BLOCK = 4096 /* counted for each name, so that many empty files are bounded too */
};

static char *entry_of(const JxCacheStore *store, const char *scope, const char *key)
{
    g_autofree char *both = g_strconcat(scope, "\n", key, NULL);
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
    return g_build_filename(store->folder, name, NULL);
}

json_t *jx_cache_find(const JxCacheStore *store, const char *key, bool prefix)
{
    const char *const scopes[] = {store->scope, store->older_scope, NULL};
    for (const char *const *scope = scopes; *scope; scope++) {
        g_autofree char *entry = entry_of(store, *scope, key);
        json_auto_t *exact = jx_entry_read_record(entry);
        if (jx_json_string(exact, "key"))
            return json_incref(exact);
    }
    json_t *best = NULL;
    json_auto_t *records = prefix ? jx_store_records(store->folder) : NULL;
    size_t index;
    json_t *record;
    json_array_foreach(records, index, record) {
        const char *its_key = jx_json_string(record, "key");
        const char *its_scope = jx_json_string(record, "scope");
        if (its_key && its_scope && g_str_has_prefix(its_key, key) &&
            g_strv_contains(scopes, its_scope) &&
            jx_json_integer(record, "time") > jx_json_integer(best, "time"))
            best = record;
    }
    return json_incref(best);
}

/* A record's "size", which shows whether its entry has lost files or bytes. Holes and hard links
 * count in full here, but not in the record's "disk_size". */
static gint64 measure(const char *entry)
{
    JxEntrySize size = jx_entry_measure(entry);
    return size.names * BLOCK + size.bytes;
}

/* A restore holds an entry's lock shared, and eviction exclusively. -1 if it cannot be had. */
static int lock_entry(const char *entry, int how)
{
    int fd = open(entry, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && flock(fd, how) != 0)
        jx_close(&fd);
    return fd;
}

/* Eviction goes by this time. The kernel's own time stamps are too coarse to order two steps. */
static void note_use(const char *entry)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    utimensat(AT_FDCWD, entry, (struct timespec[]){now, now}, 0);
}

bool jx_cache_restore(const json_t *record, const JxSearch *search, JxFileReader *reader,
                      JxFileWriter *writer, GError **error)
{
    const char *entry = jx_json_string(record, "path");
    JX_AUTO_FD int lock = lock_entry(entry, LOCK_SH);
    if (lock < 0 || measure(entry) != jx_json_integer(record, "size"))
        return jx_worker_check(error) && jx_entry_remove(entry, error) &&
               jx_fail(error, JX_ERROR_FAILED, "the entry was incomplete, and has been removed");
    note_use(entry);
    for (guint i = 0; i < search->roots->len; i++) {
        g_autofree char *tree = g_strdup_printf("%s/" JX_ENTRY_FILES "/%u", entry, i);
        if (!g_file_test(tree, G_FILE_TEST_EXISTS))
            continue;
        g_autofree char *real = jx_file_reader_resolve(reader, search->roots->pdata[i], error);
        if (!real || !jx_file_writer_add(writer, tree, real, NULL, error))
            return false;
    }
    return jx_file_writer_commit(writer, error);
}

typedef struct {
    const char *path;
    gint64 size, used;
} Usage;

static int compare_use(const void *left, const void *right)
{
    const Usage *first = left, *second = right;
    return (first->used > second->used) - (first->used < second->used);
}

static void evict(const JxCacheStore *store, const char *spared, gint64 limit)
{
    json_auto_t *records = jx_store_records(store->folder);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(Usage));
    gint64 total = 0;
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *record = json_array_get(records, i);
        const char *size = jx_json_at(record, "disk_size") ? "disk_size" : "size";
        Usage usage = {jx_json_string(record, "path"), jx_json_integer(record, size)};
        struct stat status = {0};
        stat(usage.path, &status);
        usage.used = status.st_mtim.tv_sec * G_USEC_PER_SEC + status.st_mtim.tv_nsec / 1000;
        total += usage.size;
        g_array_append_val(entries, usage);
    }
    g_array_sort(entries, compare_use);
    for (guint i = 0; i < entries->len && total > limit; i++) {
        const Usage *usage = &g_array_index(entries, Usage, i);
        JX_AUTO_FD int lock = lock_entry(usage->path, LOCK_EX | LOCK_NB);
        if (lock >= 0 && !g_str_equal(usage->path, spared) && jx_entry_remove(usage->path, NULL))
            total -= usage->size;
    }
}

typedef struct {
    const JxSearch *search;
    JxFileReader *reader;
    const char *entry;
    gint64 size, limit;
    bool is_bound;
    JxCopy copy;
} Saving;

static bool save_match(const JxMatch *match, void *data, GError **error)
{
    Saving *saving = data;
    saving->size += BLOCK + jx_copy_cost(&saving->copy, &match->status);
    if (saving->size > saving->limit) {
        g_autofree char *limit = jx_format_size(saving->limit);
        return jx_fail(error, JX_ERROR_FAILED,
                       "it is larger than the whole cache (%s); raise JOBEXEC_CACHE_SIZE", limit);
    }
    /* A virtual environment holds its own path, which may by then be another job's workspace. */
    saving->is_bound |= g_str_has_suffix(match->path, "/pyvenv.cfg") &&
                        jx_path_within(match->path, saving->reader->workspace);
    guint root = 0;
    g_ptr_array_find(saving->search->roots, match->root, &root);
    g_autofree char *tree = g_strdup_printf(JX_ENTRY_FILES "/%u", root);
    g_autofree char *target = g_build_filename(tree, jx_path_below(match->path, match->root), NULL);
    return jx_copy_one(&saving->copy, jx_file_reader_locate(saving->reader, match->real),
                       saving->entry, target, match->path, error);
}

bool jx_cache_save(const JxCacheStore *store, const char *key, const JxSearch *search,
                   JxFileReader *reader, gint64 limit, gint64 *bytes, GError **error)
{
    g_autoptr(JxStaging) staging = jx_staging_new(store->folder, error);
    if (!staging)
        return false;
    Saving saving = {search, reader, staging->path, .limit = limit, .copy.mode = JX_COPY_EXACT};
    struct stat status = {0};
    stat(store->folder, &status);
    JxSearch others = *search;
    others.links = JX_FOLLOW_ROOTS;
    others.skipped = &status; /* `path: ~/.cache` holds the store itself */
    bool copied = jx_search_walk(&others, reader, save_match, &saving, error) &&
                  jx_copy_finish(&saving.copy, error);
    jx_copy_clear(&saving.copy);
    if (!copied)
        return false;
    if (!saving.size)
        return jx_fail(error, JX_ERROR_NOT_FOUND, "nothing exists at its 'path'");
    *bytes = saving.copy.bytes;

    json_auto_t *record = json_pack("{s:s, s:s, s:I, s:I, s:I}", "scope", store->scope, "key", key,
                                    "size", (json_int_t)measure(staging->path), "disk_size",
                                    (json_int_t)saving.size, "time", (json_int_t)g_get_real_time());
    if (saving.is_bound)
        jx_json_set(record, "bound_to", jx_json_text(reader->workspace));
    g_autofree char *entry = entry_of(store, store->scope, key);
    json_auto_t *present = jx_entry_read_record(entry);
    if (!jx_worker_check(error) || !jx_entry_write_record(staging, record, error) ||
        (!present && g_file_test(entry, G_FILE_TEST_EXISTS) && !jx_entry_remove(entry, error)) ||
        !jx_staging_publish(staging, entry, error))
        return false;
    note_use(entry);
    evict(store, entry, limit);
    return true;
}
