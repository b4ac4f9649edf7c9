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
    DEEPEST_FOLDER = 900, /* each level holds a descriptor */
    UNMAPPED_ID = 65534,  /* how a user namespace shows the machine's other users */
    REMAPPED_IDS = 65536,
};

typedef struct {
    int64_t since;
    uid_t uid, job_uid;
    gid_t gid;
    uid_t first_private, private_count; /* ids that only containers have */
    unsigned left;
} Walk;

/* Puts the caller's ids into our own terms. False if they have no name here that we can be sure of:
 * a map leads only to the parent namespace, which need not be the caller's. */
static bool find_caller(Walk *walk, const JxOwnership *ownership)
{
    struct stat status;
    char map[256], *at = map;
    if (stat("/proc/self/ns/user", &status) == 0 && status.st_ino != ownership->user_namespace &&
        read_small_file("/proc/self/uid_map", map, sizeof map)) {
        unsigned long inner = strtoul(at, &at, 10);
        unsigned long outer = strtoul(at, &at, 10);
        unsigned long count = strtoul(at, &at, 10);
        if (count != UINT32_MAX && ownership->as_inside)
            return true;
        if (count != UINT32_MAX) {
            /* On a rootless engine the caller is our root. */
            walk->uid = walk->gid = 0;
            walk->private_count = UNMAPPED_ID;
            return inner == 0 && outer == ownership->uid && count == 1;
        }
    }
    /* An engine that remaps users has not remapped us, but the image's files show its range. */
    if (stat("/", &status) == 0 && status.st_uid >= REMAPPED_IDS) {
        walk->first_private = status.st_uid;
        walk->private_count = REMAPPED_IDS;
        walk->uid += ownership->as_inside ? status.st_uid : 0;
        walk->gid += ownership->as_inside ? status.st_gid : 0;
    }
    return true;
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
    if (file->stx_uid == 0 || file->stx_uid == walk->job_uid || walk->job_uid == JX_UNKNOWN_UID ||
        file->stx_uid - walk->first_private < walk->private_count)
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
            /* A team's folder hands its group down to the caller's own files too. */
            bool inherits = (status->stx_mode & S_ISGID) && file.stx_gid == status->stx_gid;
            gid_t gid = inherits ? (gid_t)-1 : walk->gid;
            if (made && fchownat(child, "", walk->uid, gid, AT_EMPTY_PATH) != 0)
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
    if (!find_caller(&walk, ownership))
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
