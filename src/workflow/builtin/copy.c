#include "workflow/builtin/copy.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define OPEN_SAFELY (O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

/* After a failed attempt to create `to`: whether a file or a link was in the way, and is gone. */
static bool cleared(JxFileAt to)
{
    return errno == EEXIST && unlinkat(to.folder, to.name, 0) == 0;
}

static bool copy_bytes(JxCopy *copy, int from, int to, off_t size)
{
    while (size > 0) {
        /* This shares the blocks where the file system can, but may not cross to another. */
        ssize_t count = copy_file_range(from, NULL, to, NULL, size, 0);
        if (count < 0)
            count = sendfile(to, from, NULL, size);
        if (count <= 0)
            return count == 0;
        size -= count;
        copy->bytes += count;
    }
    return true;
}

static bool copy_file(JxCopy *copy, JxFileAt from, JxFileAt to, const struct stat *status)
{
    JX_AUTO_FD int source = openat(from.folder, from.name, O_RDONLY | OPEN_SAFELY);
    if (source < 0)
        return false;
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    mode_t mode = copy->plain ? 0644 : status->st_mode & 0777;
    JX_AUTO_FD int target = openat(to.folder, to.name, flags, mode);
    if (target < 0 && cleared(to))
        target = openat(to.folder, to.name, flags, mode);
    copy->files++;
    return target >= 0 && copy_bytes(copy, source, target, status->st_size) &&
           (copy->plain ||
            futimens(target, (struct timespec[]){status->st_atim, status->st_mtim}) == 0);
}

static bool copy_link(JxFileAt from, JxFileAt to)
{
    char target[PATH_MAX + 1] = "";
    return readlinkat(from.folder, from.name, target, PATH_MAX) > 0 &&
           (symlinkat(target, to.folder, to.name) == 0 ||
            (cleared(to) && symlinkat(target, to.folder, to.name) == 0));
}

/* A folder of ours stays writable, so that it can be filled, and removed later. */
static bool make_folder(JxFileAt to, mode_t mode)
{
    mode = (mode & 0777) | 0700;
    if (mkdirat(to.folder, to.name, mode) == 0)
        return true;
    struct stat there;
    if (errno != EEXIST || fstatat(to.folder, to.name, &there, AT_SYMLINK_NOFOLLOW) != 0)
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

static bool examine(JxFileAt from, JxFileAt to, struct stat *status)
{
    return from.folder != -1 && to.folder != -1 &&
           fstatat(from.folder, from.name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool jx_copy_one(JxCopy *copy, JxFileAt from, JxFileAt to, const char *path, GError **error)
{
    struct stat status;
    return (examine(from, to, &status) && copy_entry(copy, from, to, &status)) ||
           jx_fail_errno(error, "cannot copy %s", path);
}

static bool copy_content(JxCopy *copy, JxFileAt from, JxFileAt to, const char *left_out,
                         const char *path, GError **error)
{
    g_autoptr(GPtrArray) names = jx_list_folder(from);
    const int flags = O_PATH | O_DIRECTORY | OPEN_SAFELY;
    JX_AUTO_FD int source = names ? openat(from.folder, from.name, flags) : -1;
    JX_AUTO_FD int target = source >= 0 ? openat(to.folder, to.name, flags) : -1;
    if (target < 0)
        return jx_fail_errno(error, "cannot copy %s", path);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *below = g_build_filename(path, name, NULL);
        if (g_strcmp0(name, left_out) != 0 &&
            !jx_copy_all(copy, (JxFileAt){source, name}, (JxFileAt){target, name}, below, error))
            return false;
    }
    return true;
}

bool jx_copy_all(JxCopy *copy, JxFileAt from, JxFileAt to, const char *path, GError **error)
{
    struct stat status;
    if (!examine(from, to, &status))
        return jx_fail_errno(error, "cannot copy %s", path);
    for (size_t i = 0; i < G_N_ELEMENTS(copy->skipped); i++) {
        if (status.st_ino == copy->skipped[i].st_ino && status.st_dev == copy->skipped[i].st_dev)
            return true;
    }
    if (copy->move && renameat2(from.folder, from.name, to.folder, to.name, RENAME_NOREPLACE) == 0)
        return true;
    if (!copy_entry(copy, from, to, &status))
        return jx_fail_errno(error, "cannot copy %s", path);
    return !S_ISDIR(status.st_mode) || copy_content(copy, from, to, NULL, path, error);
}

bool jx_copy_tree(const char *from, const char *to, const char *left_out, GError **error)
{
    JxCopy copy = {0};
    if (!jx_make_folder(to, error))
        return false;
    /* The copy may lie inside what is copied. */
    if (stat(to, &copy.skipped[0]) != 0)
        return jx_fail_errno(error, "cannot use %s", to);
    if (left_out)
        stat(left_out, &copy.skipped[1]);
    g_autofree char *source = g_build_filename(from, ".", NULL);
    return copy_content(&copy, (JxFileAt){AT_FDCWD, source}, (JxFileAt){AT_FDCWD, to}, ".git", from,
                        error);
}
