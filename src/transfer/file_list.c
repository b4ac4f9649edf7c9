#include "transfer/file_list.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/git.h"
#include "base/text.h"
#include "base/units.h"
#include "base/worker.h"
#include "transfer/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#define LIMIT_VARIABLE "JOBEXEC_WORKSPACE_LIMIT"
#define USUAL_LIMIT ((gint64)2 << 30)
#define ADVICE "have git ignore what the job does not need, and mount data with -v"

enum {
    MOST_FILES = 1000 * 1000,
    LARGEST_SHOWN = 3,
};

typedef struct {
    JxFileList *list;
    const GPtrArray *folders;
    const JxSentFolder *folder;
    JxLocator locator;
} Lister;

JxFileList *jx_file_list_new(void)
{
    JxFileList list = {g_array_new(FALSE, FALSE, sizeof(JxListed)), g_string_chunk_new(1 << 16)};
    return g_memdup2(&list, sizeof list);
}

void jx_file_list_free(JxFileList *list)
{
    g_array_unref(list->files);
    g_string_chunk_free(list->paths);
    g_free(list);
}

static bool add(const Lister *lister, const char *relative, const struct stat *status,
                GError **error)
{
    const JxSentFolder *folder = lister->folder;
    GArray *files = lister->list->files;
    g_autofree char *path = g_strconcat(folder->name, *relative ? "/" : "", relative, NULL);
    mode_t mode = status->st_mode;
    const char *rest;
    if (!(S_ISREG(mode) || S_ISDIR(mode) || S_ISLNK(mode)) ||
        jx_folders_find(lister->folders, path, &rest) != folder)
        return true;
    if (strlen(path) >= JX_LONGEST_PATH)
        return jx_fail(error, JX_ERROR_INVALID, "a path in %s is too long", folder->path);
    if (files->len == MOST_FILES)
        return jx_fail(error, JX_ERROR_INVALID, "%s has more than %d files; " ADVICE, folder->path,
                       MOST_FILES);
    JxListed file = {g_string_chunk_insert(lister->list->paths, path), jx_version_of(status),
                     S_ISREG(mode) ? status->st_size : 0, jx_nanoseconds(status->st_ctim)};
    g_array_append_val(files, file);
    return true;
}

static bool add_walked(JxWalkEntry *entry, void *lister, GError **error)
{
    return add(lister, entry->relative, &entry->status, error);
}

/* A file that git lists may have been deleted. Its mode is 0 then. */
static bool add_named(Lister *lister, const char *relative, struct stat *status, GError **error)
{
    const char *root = lister->folder->path;
    if (jx_stat_at(jx_locate(&lister->locator, root, relative, JX_DO_NOT_MAKE), status))
        return add(lister, relative, status, error);
    status->st_mode = 0;
    return errno == ENOENT || errno == ENOTDIR ||
           jx_fail_errno(error, "cannot read %s/%s", root, relative);
}

/* Adds the files of the repository at `below`, which is "" or ends with a slash. */
static bool add_from_git(Lister *lister, const char *below, GError **error)
{
    g_autofree char *top = g_build_filename(lister->folder->path, below, NULL);
    g_autoptr(GString) names = jx_git_list_files(top, (const char *[]){NULL}, error);
    if (!names)
        return false;
    g_autofree char *previous = g_strdup(below);
    for (const char *entry = names->str; *entry; entry += strlen(entry) + 1) {
        char *path = g_strconcat(below, entry + strlen("H "), NULL);
        size_t shared = 0;
        while (path[shared] && path[shared] == previous[shared])
            shared++;
        g_free(previous);
        previous = path;
        if (g_str_has_suffix(path, "/"))
            path[strlen(path) - 1] = '\0';

        /* git does not list folders. */
        struct stat status;
        for (char *slash = path + shared; (slash = strchr(slash, '/')); *slash++ = '/') {
            *slash = '\0';
            if (!add_named(lister, path, &status, error))
                return false;
        }
        if (!jx_worker_check(error) || !add_named(lister, path, &status, error))
            return false;
        if (!S_ISDIR(status.st_mode))
            continue;
        g_autofree char *inner = g_strconcat(path, "/", NULL);
        g_autofree char *outside = g_build_filename(lister->folder->path, path, NULL);
        if (jx_git_is_working_tree(outside) && !add_from_git(lister, inner, error))
            return false;
    }
    return true;
}

/* A folder that its repository ignores counts as outside git. */
static bool is_in_git(const char *path)
{
    g_autofree char *top = g_strdup(path);
    while (*top && !jx_git_is_working_tree(top))
        *strrchr(top, '/') = '\0';
    return *top && (g_str_equal(top, path) || !jx_git(path, JX_GIT("check-ignore", "."), NULL));
}

bool jx_file_list_add(JxFileList *list, const GPtrArray *folders, const JxSentFolder *folder,
                      GError **error)
{
    if (!(folder->flags & (JX_FILES_GO | JX_FILES_OF_GIT)))
        return true;
    Lister lister = {list, folders, folder};
    JX_AUTO_FD int top = open(folder->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (top < 0)
        return (errno == ENOENT && (folder->flags & JX_FILES_GO)) ||
               jx_fail_errno(error, "cannot read %s", folder->path);
    bool is_listed =
        (folder->flags & JX_FILES_OF_GIT) && is_in_git(folder->path)
            ? add_named(&lister, "", &(struct stat){0}, error) && add_from_git(&lister, "", error)
            : jx_walk((JxFileAt){top, "."}, folder->path, add_walked, &lister, error);
    jx_locator_clear(&lister.locator);
    return is_listed;
}

bool jx_file_list_add_paths(JxFileList *list, const GPtrArray *folders, const JxSentFolder *folder,
                            char *const *paths, GError **error)
{
    Lister lister = {list, folders, folder};
    while (*paths && add_named(&lister, *paths, &(struct stat){0}, error))
        paths++;
    jx_locator_clear(&lister.locator);
    return !*paths;
}

static char *name_largest(const JxFileList *list, const GPtrArray *folders)
{
    g_autoptr(GHashTable) sizes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint i = 0; i < list->files->len; i++) {
        const JxListed *file = &g_array_index(list->files, JxListed, i);
        const char *rest;
        jx_folders_find(folders, file->path, &rest);
        g_autofree char *top = g_strndup(rest, strcspn(rest, "/") + 1);
        gint64 *size = g_hash_table_lookup(sizes, top);
        if (!size)
            g_hash_table_insert(sizes, g_steal_pointer(&top), size = g_new0(gint64, 1));
        *size += file->size;
    }
    GString *text = g_string_new(NULL);
    for (int shown = 0; shown < LARGEST_SHOWN; shown++) {
        GHashTableIter each;
        g_hash_table_iter_init(&each, sizes);
        const char *largest = NULL;
        gint64 most = 0;
        for (void *name, *size; g_hash_table_iter_next(&each, &name, &size);) {
            largest = *(gint64 *)size > most ? name : largest;
            most = MAX(most, *(gint64 *)size);
        }
        if (!largest)
            break;
        g_autofree char *name = jx_printable(largest), *size = jx_format_size(most);
        g_string_append_printf(text, "%s%s (%s)", shown ? ", " : "", name, size);
        g_hash_table_remove(sizes, largest);
    }
    return g_string_free(text, FALSE);
}

bool jx_file_list_check_size(const JxFileList *list, const GPtrArray *folders, GError **error)
{
    gint64 limit = USUAL_LIMIT, total = 0;
    if (jx_getenv(LIMIT_VARIABLE) && !jx_parse_size(jx_getenv(LIMIT_VARIABLE), &limit, error)) {
        g_prefix_error(error, LIMIT_VARIABLE ": ");
        return false;
    }
    for (guint i = 0; i < list->files->len; i++)
        total += g_array_index(list->files, JxListed, i).size;
    if (total <= limit)
        return true;
    g_autofree char *size = jx_format_size(total), *allowed = jx_format_size(limit);
    g_autofree char *largest = name_largest(list, folders);
    return jx_fail(error, JX_ERROR_INVALID,
                   "it has %s, and the limit is %s; the largest parts are %s; " ADVICE
                   ", or raise " LIMIT_VARIABLE,
                   size, allowed, largest);
}

static int by_path(const void *first, const void *second)
{
    return strcmp(((const JxListed *)first)->path, ((const JxListed *)second)->path);
}

void jx_file_list_sort(JxFileList *list)
{
    g_array_sort(list->files, by_path);
    JxListed *files = (JxListed *)list->files->data;
    guint count = 0;
    for (guint i = 0; i < list->files->len; i++) {
        if (!count || by_path(&files[count - 1], &files[i]))
            files[count++] = files[i];
    }
    g_array_set_size(list->files, count);
}

const JxListed *jx_file_list_find(const JxFileList *list, const char *path)
{
    const GArray *files = list->files;
    return files->len
               ? bsearch(&(JxListed){path}, files->data, files->len, sizeof(JxListed), by_path)
               : NULL;
}
