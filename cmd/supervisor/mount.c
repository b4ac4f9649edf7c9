#include "mount.h"

#include "buffer.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

JxFolderIdentity mount_identify(const char *path)
{
    JxFolderIdentity identity = {0};
    struct stat status;
    if (read_small_file("/proc/sys/kernel/random/boot_id", identity.boot, sizeof identity.boot) &&
        stat(path, &status) == 0) {
        identity.device = status.st_dev;
        identity.inode = status.st_ino;
    }
    return identity;
}

/* A git before 2.38, such as Ubuntu 22.04's, reads safe.directory from no variable. */
void mount_trust(const char *path)
{
    struct stat root, status;
    if (stat(path, &status) != 0 || status.st_uid == geteuid())
        return;
    /* A file or folder that the user mounted there is not ours to change. */
    if (access("/usr/bin/git", X_OK) != 0 || strpbrk(path, "\"\\\n") || stat("/", &root) != 0 ||
        stat("/etc", &status) != 0 || status.st_dev != root.st_dev)
        return;
    struct statx file;
    if (statx(AT_FDCWD, "/etc/gitconfig", 0, 0, &file) == 0 &&
        (!(file.stx_attributes_mask & STATX_ATTR_MOUNT_ROOT) ||
         (file.stx_attributes & STATX_ATTR_MOUNT_ROOT)))
        return;
    int fd = open("/etc/gitconfig", O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
    if (fd >= 0) {
        dprintf(fd, "\n[safe]\n\tdirectory = \"%s\"\n", path);
        close(fd);
    }
}
