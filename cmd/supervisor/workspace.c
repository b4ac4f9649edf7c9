#include "workspace.h"

#include "buffer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DEEPEST_FOLDER = 900 /* each level holds a descriptor */
};

typedef struct {
    int64_t since;
    uid_t uid, job_uid;
    gid_t gid;
    unsigned left;
} Walk;

/* The id that `outer` has in our user namespace. On a rootless engine the caller is our root. */
static bool map_id(const char *map_path, uint32_t outer, uint32_t *inner)
{
    char text[4096];
    if (!read_small_file(map_path, text, sizeof text))
        return false;
    for (char *at = text;;) {
        unsigned long first_inner = strtoul(at, &at, 10);
        unsigned long first_outer = strtoul(at, &at, 10);
        unsigned long count = strtoul(at, &at, 10);
        if (!count)
            return false;
        if (outer >= first_outer && outer - first_outer < count) {
            *inner = first_inner + (outer - first_outer);
            return true;
        }
    }
}

static bool is_recent(const Walk *walk, struct statx_timestamp time)
{
    return time.tv_sec * 1000000000LL + time.tv_nsec >= walk->since;
}

static bool is_new(const Walk *walk, const struct statx *file)
{
    if ((file->stx_mask & STATX_BTIME) && file->stx_btime.tv_sec)
        return is_recent(walk, file->stx_btime);
    /* No birth time on this file system. A new link to an old file changes its ctime too. */
    return is_recent(walk, file->stx_ctime) &&
           (S_ISDIR(file->stx_mode) || file->stx_nlink == 1 || is_recent(walk, file->stx_mtime));
}

/* In a shared folder, a new file of a third user is likely that user's own work. Anywhere else
 * only the job could have made it, as tar does when it keeps an archive's owners. */
static bool may_be_a_strangers(const Walk *walk, const struct statx *file,
                               const struct statx *folder)
{
    if (file->stx_uid == 0 || file->stx_uid == walk->job_uid || walk->job_uid == JX_UNKNOWN_UID)
        return false;
    return file->stx_uid == folder->stx_uid || (folder->stx_mode & S_IWOTH) ||
           ((folder->stx_mode & S_IWGRP) && file->stx_gid == folder->stx_gid);
}

static bool is_mount(const struct statx *file, const struct statx *folder)
{
    if (file->stx_attributes_mask & STATX_ATTR_MOUNT_ROOT)
        return file->stx_attributes & STATX_ATTR_MOUNT_ROOT;
    return file->stx_dev_major != folder->stx_dev_major ||
           file->stx_dev_minor != folder->stx_dev_minor;
}

/* Opens the entry itself, so that what is examined is what is changed, whatever is renamed. */
static int pin(int parent, const char *name, struct statx *status)
{
    int fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (fd >= 0 && statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, status) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static void walk_folder(Walk *walk, int pinned, const struct statx *status, bool is_jobs, int depth)
{
    /* A folder that has not changed holds no new file, so only its folders need a look. */
    bool changed = is_recent(walk, status->stx_ctime);
    int fd = depth < DEEPEST_FOLDER ? openat(pinned, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (!folder) {
        walk->left += changed;
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            (!changed && entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN))
            continue;
        struct statx file;
        int child = pin(fd, entry->d_name, &file);
        if (child < 0)
            continue;
        if (!is_mount(&file, status)) {
            bool made = file.stx_uid != walk->uid && is_new(walk, &file) &&
                        (is_jobs || !may_be_a_strangers(walk, &file, status));
            if (S_ISDIR(file.stx_mode))
                walk_folder(walk, child, &file, made, depth + 1);
            if (made && fchownat(child, "", walk->uid, walk->gid, AT_EMPTY_PATH) != 0)
                walk->left++;
        }
        close(child);
    }
    closedir(folder);
}

unsigned workspace_give_back(const char *path, const JxOwnership *ownership)
{
    Walk walk = {.since = ownership->since,
                 .uid = ownership->uid,
                 .gid = ownership->gid,
                 .job_uid = ownership->job_uid};
    struct stat namespace;
    if (stat("/proc/self/ns/user", &namespace) == 0 &&
        namespace.st_ino != ownership->user_namespace) {
        if (!map_id("/proc/self/uid_map", ownership->uid, &walk.uid))
            walk.uid = -1;
        if (!map_id("/proc/self/gid_map", ownership->gid, &walk.gid))
            walk.gid = -1;
    }
    /* The engine remaps users, and the caller has no id in here. */
    if (walk.uid == (uid_t)-1)
        return 1;

    char inside[4096];
    snprintf(inside, sizeof inside, "%s/.", path);
    struct statx status;
    int root = pin(AT_FDCWD, inside, &status);
    if (root < 0)
        return errno == EACCES;
    walk_folder(&walk, root, &status, false, 0);
    close(root);
    return walk.left;
}

/* A git before 2.38, such as Ubuntu 22.04's, reads safe.directory from no variable. */
void workspace_trust(const char *path)
{
    struct stat root, status;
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
