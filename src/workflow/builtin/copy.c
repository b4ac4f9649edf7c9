#include "workflow/builtin/copy.h"

#include "base/files.h"
#include "base/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum {
    BYTES_BETWEEN_CHECKS = 4 << 20
};

/* A copy that has been made. */
typedef struct {
    char *root, *relative;
    struct stat status; /* of its source */
} Made;

static Made *made_new(const char *root, const char *relative, const struct stat *status)
{
    return g_memdup2(&(Made){g_strdup(root), g_strdup(relative), *status}, sizeof(Made));
}

static void made_free(void *data)
{
    Made *made = data;
    g_free(made->root);
    g_free(made->relative);
    g_free(made);
}

void jx_copy_clear(JxCopy *copy)
{
    jx_locator_clear(&copy->target);
    g_clear_pointer(&copy->first_copies, g_hash_table_unref);
    g_clear_pointer(&copy->folders, g_ptr_array_unref);
}

/* When `to` could not be created: whether a file or a link was in the way, and is gone. */
static bool cleared(JxFileAt to)
{
    return errno == EEXIST && unlinkat(to.folder, to.name, 0) == 0;
}

static bool has_holes(const struct stat *status)
{
    return status->st_blocks * S_BLKSIZE < status->st_size;
}

static bool copy_bytes(JxCopy *copy, int from, int to, off_t size)
{
    while (size > 0) {
        if (!jx_worker_check(NULL))
            return false;
        /* This shares the blocks where the file system can, but may not cross to another. */
        ssize_t count = copy_file_range(from, NULL, to, NULL, MIN(size, BYTES_BETWEEN_CHECKS), 0);
        if (count < 0)
            count = sendfile(to, from, NULL, MIN(size, BYTES_BETWEEN_CHECKS));
        if (count <= 0)
            return count == 0;
        size -= count;
        copy->bytes += count;
    }
    return true;
}

static bool copy_around_holes(JxCopy *copy, int from, int to, off_t size)
{
    for (off_t start, end = 0; end < size;) {
        if ((start = lseek(from, end, SEEK_DATA)) < 0 && errno == ENXIO)
            break;
        if (start < 0 || (end = lseek(from, start, SEEK_HOLE)) < 0 ||
            lseek(from, start, SEEK_SET) < 0 || lseek(to, start, SEEK_SET) < 0 ||
            !copy_bytes(copy, from, to, end - start))
            return false;
    }
    return ftruncate(to, size) == 0;
}

/* A copy stays readable to us, whoever could read its source. */
static bool set_mode(int fd, const struct stat *status)
{
    return fchmod(fd, (status->st_mode & 01777) | (S_ISDIR(status->st_mode) ? 0500 : 0400)) == 0;
}

static bool set_times(int fd, const struct stat *status)
{
    return futimens(fd, (struct timespec[]){status->st_atim, status->st_mtim}) == 0;
}

static bool copy_file(JxCopy *copy, JxFileAt from, JxFileAt to, const struct stat *status)
{
    JX_AUTO_FD int source = jx_open_at(from, O_RDONLY);
    if (source < 0)
        return false;
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    mode_t mode = copy->mode == JX_COPY_CONTENT ? 0644 : status->st_mode & 0777;
    JX_AUTO_FD int target = openat(to.folder, to.name, flags, mode);
    if (target < 0 && cleared(to))
        target = openat(to.folder, to.name, flags, mode);
    if (target < 0 ||
        !(has_holes(status) ? copy_around_holes : copy_bytes)(copy, source, target,
                                                              status->st_size) ||
        (copy->mode == JX_COPY_EXACT && !set_mode(target, status)) ||
        (copy->mode != JX_COPY_CONTENT && !set_times(target, status)))
        return false;
    /* A network file system may report a full disk only here. */
    int written = target;
    target = -1;
    return close(written) == 0;
}

static bool copy_link(JxFileAt from, JxFileAt to)
{
    char target[PATH_MAX + 1] = "";
    return readlinkat(from.folder, from.name, target, PATH_MAX) > 0 &&
           (symlinkat(target, to.folder, to.name) == 0 ||
            (cleared(to) && symlinkat(target, to.folder, to.name) == 0));
}

/* A new folder is writable, so that it can be filled. */
static bool make_folder(JxFileAt to, mode_t mode)
{
    mode = (mode & 0777) | 0700;
    if (mkdirat(to.folder, to.name, mode) == 0)
        return true;
    struct stat there;
    if (errno != EEXIST || !jx_stat_at(to, &there))
        return false;
    return S_ISDIR(there.st_mode) || (cleared(to) && mkdirat(to.folder, to.name, mode) == 0);
}

static bool copy_entry(JxCopy *copy, JxFileAt from, JxFileAt to, const struct stat *status)
{
    if (S_ISDIR(status->st_mode))
        return make_folder(to, status->st_mode);
    if (S_ISLNK(status->st_mode))
        return copy_link(from, to);
    return !S_ISREG(status->st_mode) || copy_file(copy, from, to, status);
}

static const Made *first_copy_of(const JxCopy *copy, const struct stat *status)
{
    if (!copy->first_copies || status->st_nlink < 2)
        return NULL;
    g_autofree char *identity = jx_file_identity(status);
    return g_hash_table_lookup(copy->first_copies, identity);
}

gint64 jx_copy_cost(const JxCopy *copy, const struct stat *status)
{
    if (!S_ISREG(status->st_mode) || first_copy_of(copy, status))
        return 0;
    return has_holes(status) ? status->st_blocks * S_BLKSIZE : status->st_size;
}

static bool link_to(const Made *first, JxFileAt to)
{
    g_auto(JxLocator) locator = {0};
    JxFileAt from = jx_locate(&locator, first->root, first->relative, JX_DO_NOT_MAKE);
    return linkat(from.folder, from.name, to.folder, to.name, 0) == 0;
}

static void remember(JxCopy *copy, const char *root, const char *relative,
                     const struct stat *status)
{
    if (!copy->folders) {
        copy->folders = g_ptr_array_new_with_free_func(made_free);
        copy->first_copies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, made_free);
    }
    if (S_ISDIR(status->st_mode))
        g_ptr_array_add(copy->folders, made_new(root, relative, status));
    else if (S_ISREG(status->st_mode) && status->st_nlink > 1)
        g_hash_table_insert(copy->first_copies, jx_file_identity(status),
                            made_new(root, relative, status));
}

bool jx_copy_known(JxCopy *copy, JxFileAt from, const struct stat *status, const char *root,
                   const char *relative)
{
    JxFileAt to = jx_locate(&copy->target, root, relative, JX_MAKE);
    if (to.folder == -1 || !jx_worker_check(NULL))
        return false;
    copy->files += S_ISREG(status->st_mode);
    /* A hard link fails across file systems, and the file is then copied again. */
    const Made *first = first_copy_of(copy, status);
    if (first && link_to(first, to))
        return true;
    if (copy->mode == JX_COPY_EXACT)
        remember(copy, root, relative, status);
    return copy_entry(copy, from, to, status);
}

bool jx_copy_one(JxCopy *copy, JxFileAt from, const char *root, const char *relative,
                 const char *path, GError **error)
{
    struct stat status;
    return (jx_stat_at(from, &status) && jx_copy_known(copy, from, &status, root, relative)) ||
           jx_fail_errno(error, "cannot copy %s", path);
}

bool jx_copy_finish(JxCopy *copy, GError **error)
{
    while (copy->folders && copy->folders->len) {
        const Made *made = copy->folders->pdata[copy->folders->len - 1];
        JX_AUTO_FD int folder =
            jx_open_at(jx_locate(&copy->target, made->root, made->relative, JX_DO_NOT_MAKE),
                       O_RDONLY | O_DIRECTORY);
        if (folder < 0 || !set_mode(folder, &made->status) || !set_times(folder, &made->status))
            return jx_fail_errno(error, "cannot set the mode of %s/%s", made->root, made->relative);
        g_ptr_array_remove_index(copy->folders, copy->folders->len - 1);
    }
    return true;
}

typedef struct {
    JxCopy *copy;
    const char *root, *relative;
    GHashTable *left_out;
} Tree;

static bool copy_visited(JxWalkEntry *entry, void *data, GError **error)
{
    const Tree *tree = data;
    entry->skip = tree->left_out && g_hash_table_contains(tree->left_out, entry->relative);
    g_autofree char *relative = g_build_filename(tree->relative, entry->relative, NULL);
    return entry->skip ||
           jx_copy_known(tree->copy, entry->at, &entry->status, tree->root, relative) ||
           jx_fail_errno(error, "cannot copy %s", entry->path);
}

bool jx_copy_tree(JxCopy *copy, JxFileAt from, const char *root, const char *relative,
                  GHashTable *left_out, const char *path, GError **error)
{
    return jx_walk(from, path, copy_visited, &(Tree){copy, root, relative, left_out}, error) &&
           jx_copy_finish(copy, error);
}

static void leave_out(GHashTable *left_out, const char *top, const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    if (real && jx_path_within(real, top) && !g_str_equal(real, top))
        g_hash_table_add(left_out, g_strdup(jx_path_below(real, top)));
}

bool jx_copy_folder(const char *from, const char *to, const char *const *left_out, GError **error)
{
    g_autofree char *top = realpath(from, NULL);
    if (!top)
        return jx_fail_errno(error, "cannot read %s", from);
    if (!jx_make_folder(to, error))
        return false;
    g_autoptr(GHashTable) paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_hash_table_add(paths, g_strdup(".git"));
    /* The copy may lie inside what is copied. */
    leave_out(paths, top, to);
    for (; left_out && *left_out; left_out++)
        leave_out(paths, top, *left_out);
    g_auto(JxCopy) copy = {JX_COPY_FILES};
    return jx_copy_tree(&copy, (JxFileAt){AT_FDCWD, top}, to, "", paths, from, error);
}

/* Entries cannot be moved into or out of a read-only folder, and the folder itself cannot be moved
 * either. A folder of ours is made writable for as long as this is in scope. */
typedef struct {
    int fd;
    mode_t mode; /* the folder's own mode if it was changed, else 0 */
} OpenFolder;

static OpenFolder open_folder(JxFileAt at)
{
    OpenFolder folder = {jx_open_at(at, O_RDONLY | O_DIRECTORY)};
    struct stat status;
    if (folder.fd >= 0 && fstat(folder.fd, &status) == 0 && !(status.st_mode & S_IWUSR) &&
        fchmod(folder.fd, status.st_mode | S_IWUSR) == 0)
        folder.mode = status.st_mode;
    return folder;
}

static void close_folder(OpenFolder *folder)
{
    if (folder->mode)
        fchmod(folder->fd, folder->mode);
    jx_close(&folder->fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OpenFolder, close_folder)

static bool move_folder(JxFileAt from, JxFileAt to, const struct stat *status, const char *path,
                        GError **error)
{
    g_auto(OpenFolder) source = open_folder(from);
    if (source.fd < 0)
        return jx_fail_errno(error, "cannot write %s", path);
    if (!jx_stat_at(to, &(struct stat){0}) &&
        renameat(from.folder, from.name, to.folder, to.name) == 0)
        return true;
    g_autoptr(GPtrArray) names = jx_list_folder((JxFileAt){source.fd, "."});
    if (!names || !make_folder(to, status->st_mode))
        return jx_fail_errno(error, "cannot write %s", path);
    g_auto(OpenFolder) target = open_folder(to);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *below = g_build_filename(path, name, NULL);
        if (!jx_move_tree((JxFileAt){source.fd, name}, (JxFileAt){target.fd, name}, below, error))
            return false;
    }
    return true;
}

bool jx_move_tree(JxFileAt from, JxFileAt to, const char *path, GError **error)
{
    struct stat status;
    if (to.folder == -1 || !jx_stat_at(from, &status) || !jx_worker_check(NULL))
        return jx_fail_errno(error, "cannot write %s", path);
    if (S_ISDIR(status.st_mode))
        return move_folder(from, to, &status, path, error);
    return renameat(from.folder, from.name, to.folder, to.name) == 0 ||
           (errno == EXDEV && copy_entry(&(JxCopy){JX_COPY_EXACT}, from, to, &status)) ||
           jx_fail_errno(error, "cannot write %s", path);
}
