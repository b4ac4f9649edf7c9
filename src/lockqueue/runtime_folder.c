#include "lockqueue/runtime_folder.h"

#include "base/environment.h"
#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    SPARE_BLOCKS = 128, /* an entry takes one */
};

const char *jx_runtime_folder(void)
{
    const char *chosen = jx_getenv("JOBEXEC_RUNTIME_DIR");
    if (chosen)
        return chosen;
    /* We use no subfolder, since the user who made it could remove everybody's entries. The
     * folder's mode decides, and not our rights, so that root chooses the same one as other users.
     */
    struct stat status;
    return stat("/run/lock", &status) == 0 && (status.st_mode & S_IWOTH) ? "/run/lock" : "/var/tmp";
}

static bool make_shared_folder(const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    if (!jx_make_folder(parent, error))
        return false;
    if (mkdir(path, 01777) != 0)
        return errno == EEXIST ||
               jx_fail_errno(error, "cannot make the folder %s " JX_RUNTIME_ADVICE, path);
    JX_AUTO_FD int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return (fd >= 0 && fchmod(fd, 01777) == 0) || jx_fail_errno(error, "cannot share %s", path);
}

DIR *jx_runtime_folder_open(const char *path, GError **error)
{
    struct stat status;
    if (lstat(path, &status) != 0) {
        if (!make_shared_folder(path, error))
            return NULL;
    } else if (S_ISLNK(status.st_mode) && status.st_uid != 0 && status.st_uid != geteuid()) {
        jx_fail(error, JX_ERROR_DENIED, "%s is another user's symbolic link " JX_RUNTIME_ADVICE,
                path);
        return NULL;
    }
    DIR *folder = opendir(path);
    if (!folder)
        jx_fail_errno(error, "cannot open the folder %s " JX_RUNTIME_ADVICE, path);
    return folder;
}

bool jx_runtime_folder_check_room(GError **error)
{
    struct statvfs status;
    return statvfs(jx_runtime_folder(), &status) != 0 ||
           status.f_bfree >= MIN(status.f_blocks / 2, SPARE_BLOCKS) ||
           jx_fail(error, JX_ERROR_FAILED,
                   "the queue is full, since %s has little room left; try again later, or make "
                   "that file system larger",
                   jx_runtime_folder());
}

char *jx_runtime_folder_identity(void)
{
    struct stat status = {0};
    stat(jx_runtime_folder(), &status);
    return jx_file_identity(&status);
}

gint64 jx_changed_us(const struct stat *status)
{
    return CLAMP(status->st_mtim.tv_sec, 0, G_MAXUINT32) * G_USEC_PER_SEC +
           status->st_mtim.tv_nsec / 1000;
}
