#include "base/files.h"

#include "base/worker.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

void jx_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

bool jx_write_all(int fd, const void *bytes, size_t length, const char *name, GError **error)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));
        if (count < 0)
            return jx_fail_errno(error, "cannot write %s", name);
        done += count;
    }
    return true;
}

bool jx_replace_file(const char *path, const void *bytes, size_t length, GError **error)
{
    return g_file_set_contents_full(path, bytes, (gssize)length, G_FILE_SET_CONTENTS_CONSISTENT,
                                    0666, error);
}

bool jx_make_folder(const char *path, GError **error)
{
    return g_mkdir_with_parents(path, 0777) == 0 ||
           jx_fail_errno(error, "cannot make the folder %s", path);
}

/* Removes as much as it can; false with errno set when something stays. */
static bool remove_entry(int parent, const char *name, bool can_be_cancelled)
{
    if (can_be_cancelled && !jx_worker_check(NULL))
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
    int failure = 0;
    for (const struct dirent *entry; failure != ECANCELED && (entry = readdir(folder));) {
        bool dots = g_str_equal(entry->d_name, ".") || g_str_equal(entry->d_name, "..");
        if (!dots && !remove_entry(fd, entry->d_name, can_be_cancelled))
            failure = errno;
    }
    closedir(folder);
    errno = failure;
    return !failure && (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT);
}

bool jx_remove_tree(const char *path, GError **error)
{
    return remove_entry(AT_FDCWD, path, true) || jx_fail_errno(error, "cannot remove %s", path);
}

bool jx_remove_at(int folder, const char *name)
{
    return remove_entry(folder, name, true);
}

void jx_discard_at(int folder, const char *name)
{
    remove_entry(folder, name, false);
}

bool jx_path_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return g_str_has_prefix(path, folder) && (length == 1 || !path[length] || path[length] == '/');
}

const char *jx_path_below(const char *path, const char *folder)
{
    const char *rest = path + strlen(folder);
    return rest + (*rest == '/');
}

char *jx_file_identity(const struct stat *status)
{
    return g_strdup_printf("%jx:%jx", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
}
