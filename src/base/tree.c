#include "base/tree.h"

#include "base/files.h"
#include "base/text.h"
#include "base/worker.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FOLDER_FLAGS (O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

enum {
    FOLDERS_WORTH_A_THREAD = 8
};

static int enter(int parent, const char *name, int access, int make)
{
    int fd = openat(parent, name, access | FOLDER_FLAGS);
    if (fd >= 0 || errno != ENOENT || make == JX_DO_NOT_MAKE)
        return fd;
    bool made = mkdirat(parent, name, make == JX_MAKE ? 0777 : 0700) == 0;
    if (!made && errno != EEXIST)
        return -1;
    fd = openat(parent, name, O_RDONLY | FOLDER_FLAGS);
    if (fd >= 0 && made && make != JX_MAKE && fchmod(fd, make) != 0)
        jx_close(&fd);
    return fd;
}

int jx_open_below(int root, const char *relative, int access, int make)
{
    g_autofree char *names = g_strdup(*relative ? relative : ".");
    int fd = root;
    for (char *rest = names; rest && fd != -1;) {
        JX_AUTO_FD int parent = rest == names ? -1 : fd;
        const char *name = strsep(&rest, "/");
        fd = enter(fd, name, rest ? O_PATH : access, make);
    }
    return fd;
}

void jx_locator_clear(JxLocator *locator)
{
    if (locator->parent)
        jx_close(&locator->folder);
    g_free(locator->root);
    g_free(locator->parent);
    g_free(locator->name);
    *locator = (JxLocator){0};
}

JxFileAt jx_locate(JxLocator *locator, const char *root, const char *relative, int make)
{
    const char *slash = strrchr(relative, '/'), *name = slash ? slash + 1 : relative;
    g_autofree char *parent = g_strndup(relative, slash ? slash - relative : 0);
    if (g_strcmp0(parent, locator->parent) != 0 || !g_str_equal(root, locator->root) ||
        locator->folder < 0) {
        jx_locator_clear(locator);
        JX_AUTO_FD int top = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
        locator->folder = jx_open_below(top, parent, O_PATH, make);
        locator->root = g_strdup(root);
        locator->parent = g_steal_pointer(&parent);
    }
    g_free(locator->name);
    locator->name = g_strdup(*name ? name : ".");
    return (JxFileAt){locator->folder, locator->name};
}

bool jx_stat_at(JxFileAt file, struct stat *status)
{
    return file.folder != -1 && fstatat(file.folder, file.name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

int jx_open_at(JxFileAt file, int flags)
{
    if (file.folder == -1)
        return -1;
    return openat(file.folder, file.name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
}

GPtrArray *jx_list_folder(JxFileAt folder)
{
    int fd = jx_open_at(folder, O_RDONLY | O_DIRECTORY);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream) {
        jx_close(&fd);
        return NULL;
    }
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (const struct dirent *entry; (entry = readdir(stream));) {
        if (!g_str_equal(entry->d_name, ".") && !g_str_equal(entry->d_name, ".."))
            g_ptr_array_add(names, g_strdup(entry->d_name));
    }
    closedir(stream);
    jx_sort_strings(names);
    return names;
}

static bool walk_entry(JxWalkEntry entry, JxWalkVisitor visit, void *data, GError **error)
{
    if (!jx_stat_at(entry.at, &entry.status))
        return (errno == ENOENT && *entry.relative) /* removed since its folder was listed */ ||
               jx_fail_errno(error, "cannot read %s", entry.path);
    if (!jx_worker_check(error) || !visit(&entry, data, error))
        return false;
    if (!S_ISDIR(entry.status.st_mode) || entry.skip)
        return true;
    JX_AUTO_FD int folder = jx_open_at(entry.at, O_PATH | O_DIRECTORY);
    g_autoptr(GPtrArray) names = jx_list_folder((JxFileAt){folder, "."});
    if (!names)
        return jx_fail_errno(error, "cannot read %s", entry.path);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *relative = g_build_filename(entry.relative, name, NULL);
        g_autofree char *path = g_build_filename(entry.path, name, NULL);
        if (!walk_entry((JxWalkEntry){{folder, name}, relative, path}, visit, data, error))
            return false;
    }
    return true;
}

bool jx_walk(JxFileAt top, const char *path, JxWalkVisitor visit, void *data, GError **error)
{
    return walk_entry((JxWalkEntry){top, "", path}, visit, data, error);
}

/* Flags for remove_entry(). */
enum {
    CAN_BE_CANCELLED = 1,
    IN_ONE_THREAD = 2, /* the work is divided among threads already */
};

static bool remove_entry(int parent, const char *name, int flags);

typedef struct {
    ino_t inode;
    const char *name;
} Listed;

typedef struct {
    int parent, flags;
    GArray *entries; /* of Listed */
    int failure;     /* an errno; atomic */
} Removal;

static int compare_inodes(const void *first, const void *second)
{
    const Listed *one = first, *other = second;
    return (one->inode > other->inode) - (one->inode < other->inode);
}

static bool remove_entries(size_t first, size_t end, void *data, GError **error)
{
    Removal *removal = data;
    for (size_t i = first; i < end && g_atomic_int_get(&removal->failure) != ECANCELED; i++) {
        const char *name = g_array_index(removal->entries, Listed, i).name;
        if (!remove_entry(removal->parent, name, removal->flags))
            g_atomic_int_set(&removal->failure, errno);
    }
    return true;
}

/* Returns 0, or the errno of something that stays. Entries go in the order of their inodes, which
 * is about that on the disk, and takes the kernel less time than that of the listing. Threads share
 * the subfolders and not the files, since the kernel changes a folder for one thread at a time. */
static int empty_folder(DIR *folder, int flags)
{
    g_autoptr(GStringChunk) names = g_string_chunk_new(NAME_MAX);
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(Listed));
    g_autoptr(GArray) subfolders = g_array_new(FALSE, FALSE, sizeof(Listed));
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (g_str_equal(entry->d_name, ".") || g_str_equal(entry->d_name, ".."))
            continue;
        Listed listed = {entry->d_ino, g_string_chunk_insert(names, entry->d_name)};
        g_array_append_val(entry->d_type == DT_DIR ? subfolders : files, listed);
    }
    g_array_sort(files, compare_inodes);
    g_array_sort(subfolders, compare_inodes);
    Removal removal = {dirfd(folder), flags, files};
    remove_entries(0, files->len, &removal, NULL);

    bool is_divided = !(flags & IN_ONE_THREAD) && subfolders->len >= 2 * FOLDERS_WORTH_A_THREAD;
    removal.entries = subfolders;
    removal.flags |= is_divided ? IN_ONE_THREAD : 0;
    if (!is_divided || !jx_worker_parallel(subfolders->len, FOLDERS_WORTH_A_THREAD, remove_entries,
                                           &removal, NULL))
        remove_entries(0, subfolders->len, &removal, NULL);
    return removal.failure;
}

/* Removes as much as it can; false with errno set when something stays. */
static bool remove_entry(int parent, const char *name, int flags)
{
    if ((flags & CAN_BE_CANCELLED) && !jx_worker_check(NULL))
        return false;
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return true;
    if (errno != EISDIR)
        return false;
    /* A mount point answers EBUSY, and so is never entered. */
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0)
        return true;
    if (errno != ENOTEMPTY && errno != EEXIST)
        return false;

    if (faccessat(parent, name, R_OK | W_OK | X_OK, AT_EACCESS) != 0) {
        /* Another user's folder stays closed, but those inside it may still be emptied. */
        G_GNUC_UNUSED int opened = fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW);
    }
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        jx_close(&fd);
        return false;
    }
    int failure = empty_folder(folder, flags);
    closedir(folder);
    errno = failure;
    return !failure && (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT);
}

bool jx_remove_tree(const char *path, GError **error)
{
    return remove_entry(AT_FDCWD, path, CAN_BE_CANCELLED) ||
           jx_fail_errno(error, "cannot remove %s", path);
}

bool jx_remove_at(int folder, const char *name)
{
    return remove_entry(folder, name, CAN_BE_CANCELLED);
}

void jx_discard_at(int folder, const char *name)
{
    remove_entry(folder, name, 0);
}

void jx_remove_unused(const char *folder)
{
    const time_t oldest = time(NULL) - (time_t)30 * 24 * 3600;
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        if (lstat(path, &status) == 0 && status.st_mtime < oldest)
            jx_discard_at(AT_FDCWD, path);
    }
}
