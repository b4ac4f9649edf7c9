/* A file is remembered by a mark: a hash of its path and its version. Marks are only ever appended
 * to the workspace's list, so commands that run at the same time need no lock. */
#include "transfer/earlier.h"

#include "base/files.h"
#include "base/scratch.h"
#include "base/text.h"
#include "base/worker.h"
#include "transfer/wire.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MARKS_FOLDER "results"
#define OLDER ".old"

enum {
    /* A list of this size becomes the older one, whose own marks are then forgotten. */
    FULL_LIST = 2 << 20,
    LARGEST_TEXT = 16 << 20,
    TEXT_SAMPLE = 4096, /* a file is text if it has no NUL this early */
};

struct JxEarlierResults {
    const char *key, *id;
    GArray *known;  /* the marks of earlier fetches, sorted; NULL until they are needed */
    GArray *added;  /* those of this fetch */
    char *replaced; /* the folder of the copies; NULL until there is one */
    char *first_name;
    guint copy_count;
};

JxEarlierResults *jx_earlier_results_open(const char *key, const char *id)
{
    JxEarlierResults earlier = {key, id, .added = g_array_new(FALSE, FALSE, sizeof(guint64))};
    return g_memdup2(&earlier, sizeof earlier);
}

static guint64 mark_of(const char *path, const struct stat *status)
{
    return jx_hash_of_path(path) ^ jx_version_of(status);
}

void jx_earlier_results_add(JxEarlierResults *earlier, const char *path, const struct stat *status)
{
    guint64 mark = mark_of(path, status);
    g_array_append_val(earlier->added, mark);
}

static int by_value(const void *first, const void *second)
{
    guint64 one = *(const guint64 *)first, other = *(const guint64 *)second;
    return (one > other) - (one < other);
}

static GArray *read_marks(const char *key)
{
    GArray *marks = g_array_new(FALSE, FALSE, sizeof(guint64));
    g_autofree char *folder = jx_cache_folder(MARKS_FOLDER, NULL);
    for (const char *const *end = (const char *[]){"", OLDER, NULL}; folder && *end; end++) {
        g_autofree char *path = g_strconcat(folder, "/", key, *end, NULL), *bytes = NULL;
        gsize length;
        if (g_file_get_contents(path, &bytes, &length, NULL))
            g_array_append_vals(marks, bytes, length / sizeof(guint64));
    }
    g_array_sort(marks, by_value);
    return marks;
}

bool jx_earlier_results_has(JxEarlierResults *earlier, const char *path, const struct stat *status)
{
    if (!earlier->known)
        earlier->known = read_marks(earlier->key);
    return g_array_binary_search(earlier->known, &(guint64){mark_of(path, status)}, by_value, NULL);
}

static void save_marks(const JxEarlierResults *earlier)
{
    g_autofree char *folder = earlier->added->len ? jx_cache_folder(MARKS_FOLDER, NULL) : NULL;
    if (!folder)
        return;
    g_autofree char *path = g_build_filename(folder, earlier->key, NULL);
    g_autofree char *older = g_strconcat(path, OLDER, NULL);
    struct stat status;
    /* A full disk may have left a part of a mark. */
    if (stat(path, &status) == 0 &&
        (status.st_size >= FULL_LIST || status.st_size % sizeof(guint64)))
        rename(path, older);
    JX_AUTO_FD int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    jx_write_all(fd, earlier->added->data, earlier->added->len * sizeof(guint64), path, NULL);
    jx_remove_unused(folder);
}

static char *make_folder_for_copies(const char *id)
{
    g_autofree char *parent = jx_cache_folder("replaced", NULL);
    if (!parent)
        return NULL;
    jx_remove_unused(parent);
    /* The jobs of a batch have one id. */
    g_autofree char *folder = g_strdup_printf("%s/%s-XXXXXX", parent, id);
    return g_strdup(g_mkdtemp(folder));
}

/* Whether programs add to such a file and do not write it anew. `start` is its first bytes. */
static bool may_grow(const char *start, size_t length, off_t size)
{
    static const char database[] = "SQLite format 3";
    return (size <= LARGEST_TEXT && !memchr(start, '\0', length)) ||
           (length >= sizeof database && memcmp(start, database, sizeof database) == 0);
}

bool jx_earlier_results_keep(JxEarlierResults *earlier, JxFileAt file, const char *name)
{
    struct stat status;
    if (!jx_stat_at(file, &status) || !S_ISREG(status.st_mode))
        return true;
    JX_AUTO_FD int from = jx_open_at(file, O_RDONLY);
    char block[TEXT_SAMPLE];
    ssize_t count = read(from, block, sizeof block);
    if (count <= 0 || !may_grow(block, count, status.st_size))
        return count >= 0;

    if (!earlier->replaced && !(earlier->replaced = make_folder_for_copies(earlier->id)))
        return false;
    g_auto(JxLocator) locator = {0};
    JX_AUTO_FD int to = jx_open_at(jx_locate(&locator, earlier->replaced, name, JX_MAKE),
                                   O_WRONLY | O_CREAT | O_EXCL);
    while (count > 0 && jx_write_all(to, block, count, name, NULL))
        count = read(from, block, sizeof block);
    if (!count && !earlier->copy_count++)
        earlier->first_name = g_strdup(name);
    return !count;
}

void jx_earlier_results_close(JxEarlierResults *earlier)
{
    save_marks(earlier);
    guint count = earlier->copy_count;
    g_autofree char *more =
        count > 1 ? g_strdup_printf(" and %u more file%s", count - 1, jx_plural(count - 1))
                  : g_strdup("");
    if (count)
        jx_worker_log("the job has replaced %s%s, which an earlier job wrote and this one was not "
                      "sent; the earlier content is kept for 30 days in %s",
                      earlier->first_name, more, earlier->replaced);
    g_clear_pointer(&earlier->known, g_array_unref);
    g_array_unref(earlier->added);
    g_free(earlier->replaced);
    g_free(earlier->first_name);
    g_free(earlier);
}
