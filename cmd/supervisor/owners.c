#include "owners.h"

#include "acl.h"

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
    REPORT_MS = 1000,
};

typedef struct {
    JxOwnership wanted;
    JxOtherJob *others; /* one that has a subfolder has an `inode` of 0 while we are in it */
    uid_t uid;          /* the new owner, in our own terms */
    gid_t gid;
    uid_t first_private, private_count; /* ids that only containers have */
    JxFileCounts *counts;
    Link *link;
    int64_t report_at;
} Walk;

/* Who made a file, as far as the file can tell. */
typedef enum {
    MADE_BY_SOMEBODY_ELSE,
    MADE_BY_THE_JOB,
    MADE_BY_ANY_OF_THE_CALLERS_JOBS, /* some of which still run */
    MADE_BY_ANY_USERS_JOB,
} Maker;

/* Puts the caller's ids into our own terms. False if they have no name here that we can be sure of:
 * a map leads only to the parent namespace, which need not be the caller's. */
static bool find_caller(Walk *walk)
{
    const JxOwnership *ownership = &walk->wanted;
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

static bool is_since(struct statx_timestamp time, int64_t since)
{
    return time.tv_sec * 1000000000LL + time.tv_nsec >= since;
}

static bool is_born_since(const struct statx *file, int64_t since)
{
    if ((file->stx_mask & STATX_BTIME) && file->stx_btime.tv_sec)
        return is_since(file->stx_btime, since);
    /* No birth time on this file system. A new link to an old file changes its ctime too. */
    return is_since(file->stx_ctime, since) &&
           (S_ISDIR(file->stx_mode) || file->stx_nlink == 1 || is_since(file->stx_mtime, since));
}

/* A team's folder hands its group down to all that is made in it. */
static bool inherits_group(const struct statx *file, const struct statx *folder)
{
    return (folder->stx_mode & S_ISGID) && file->stx_gid == folder->stx_gid;
}

/* In a shared folder, a new file of a third user is likely that user's own work. Anywhere else
 * only the job could have made it, as tar does when it keeps an archive's owners. */
static bool may_be_a_strangers(const Walk *walk, const struct statx *file,
                               const struct statx *folder)
{
    if (file->stx_uid == 0 || file->stx_uid == walk->wanted.job_uid ||
        walk->wanted.job_uid == JX_UNKNOWN_UID ||
        file->stx_uid - walk->first_private < walk->private_count)
        return false;
    return file->stx_uid == folder->stx_uid || (folder->stx_mode & S_IWOTH) ||
           ((folder->stx_mode & S_IWGRP) && file->stx_gid == folder->stx_gid);
}

static void pinned_chmod(int pinned, mode_t mode)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", pinned);
    chmod(path, mode & ALLPERMS);
}

static Maker find_maker(const Walk *walk, const struct statx *file, const struct statx *folder,
                        bool in_jobs_folder)
{
    const JxOwnership *wanted = &walk->wanted;
    uid_t uid = file->stx_uid - walk->first_private;
    gid_t gid = file->stx_gid - walk->first_private;
    bool has_mark = gid - JX_FIRST_MARK < JX_MARK_COUNT && !inherits_group(file, folder);
    if (!is_born_since(file, wanted->since) || uid == JX_UNDECIDED_UID ||
        (has_mark ? gid != wanted->mark : file->stx_uid == walk->uid) ||
        (!has_mark && !in_jobs_folder && may_be_a_strangers(walk, file, folder)))
        return MADE_BY_SOMEBODY_ELSE;

    Maker maker = MADE_BY_THE_JOB;
    for (const JxOtherJob *other = walk->others; other < walk->others + wanted->other_count;
         other++) {
        bool could_make_it = !other->inode && is_born_since(file, other->since) &&
                             (other->job_uid == uid || other->job_uid == JX_UNKNOWN_UID);
        if (!could_make_it)
            continue;
        if (other->same_user) {
            maker = maker == MADE_BY_THE_JOB ? MADE_BY_ANY_OF_THE_CALLERS_JOBS : maker;
        } else if (has_mark) {
            maker = other->mark == gid ? MADE_BY_ANY_USERS_JOB : maker;
        } else if (in_jobs_folder && wanted->is_marked) {
            continue; /* such as what tar has unpacked with the archive's own groups */
        } else if ((wanted->job_uid != uid && other->job_uid == uid &&
                    wanted->job_uid != JX_UNKNOWN_UID) ||
                   (!inherits_group(file, folder) && !other->mark && wanted->is_marked)) {
            return MADE_BY_SOMEBODY_ELSE;
        } else if (inherits_group(file, folder) || !other->mark) {
            maker = MADE_BY_ANY_USERS_JOB;
        }
    }
    return maker;
}

static void hand_over(Walk *walk, int pinned, const struct statx *file, const struct statx *folder,
                      Maker maker)
{
    mode_t mode = file->stx_mode;
    bool has_rights = !S_ISLNK(mode), is_root = file->stx_uid == walk->first_private;
    uid_t uid = walk->uid;
    gid_t gid = inherits_group(file, folder) ? (gid_t)-1 : walk->gid;
    if (maker == MADE_BY_ANY_OF_THE_CALLERS_JOBS) {
        /* The owner stays until the last of those jobs ends. A change of owner takes nothing from
         * root, though, so that serves where there are no access lists. */
        bool is_usable = !has_rights || (!S_ISDIR(mode) && (mode & S_IROTH));
        if (is_usable || acl_grant(pinned, mode, uid) || !is_root)
            return;
    } else if (maker == MADE_BY_ANY_USERS_JOB) {
        uid = walk->first_private + JX_UNDECIDED_UID;
        gid = (gid_t)-1;
        walk->counts->undecided++;
        /* What the team may read, it may then also change and delete. */
        if (has_rights && (mode & S_IRGRP) && inherits_group(file, folder))
            pinned_chmod(pinned, mode |= mode >> 3 & S_IRWXG);
    }
    bool loses_access = walk->wanted.keep_access && has_rights && !is_root && file->stx_uid != uid;
    if (loses_access && !acl_grant(pinned, mode, file->stx_uid)) {
        /* With no access lists, the job's user keeps its rights through its group. */
        pinned_chmod(pinned, mode | (mode >> 3 & S_IRWXG));
        gid = (gid_t)-1;
    }
    if (fchownat(pinned, "", uid, gid, AT_EMPTY_PATH) != 0)
        walk->counts->failed++;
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

/* The client takes a silent supervisor for a frozen one. */
static void report_progress(Walk *walk)
{
    if (now() < walk->report_at)
        return;
    walk->report_at = now() + REPORT_MS;
    link_send(walk->link, JX_MESSAGE_WORKING, 0, NULL, 0);
    link_flush(walk->link);
}

static void walk_folder(Walk *walk, int pinned, const struct statx *status, bool is_jobs, int depth)
{
    /* A folder that has not changed holds no new file, so only its folders need a look. */
    bool changed = is_since(status->stx_ctime, walk->wanted.since);
    int fd = depth < DEEPEST_FOLDER ? openat(pinned, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (!folder) {
        walk->counts->failed += changed;
        return;
    }
    Buffer entered = {0}; /* the numbers of the other jobs that have mounted this very folder */
    for (uint32_t i = 0; i < walk->wanted.other_count; i++) {
        if (walk->others[i].inode == status->stx_ino) {
            walk->others[i].inode = 0;
            buffer_append(&entered, &i, sizeof i);
        }
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0 ||
            (!changed && entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN))
            continue;
        report_progress(walk);
        struct statx file;
        int child = pin(fd, entry->d_name, &file);
        if (child < 0)
            continue;
        if (!is_mount(&file, status)) {
            Maker maker = find_maker(walk, &file, status, is_jobs);
            if (S_ISDIR(file.stx_mode))
                walk_folder(walk, child, &file, maker == MADE_BY_THE_JOB, depth + 1);
            if (maker != MADE_BY_SOMEBODY_ELSE)
                hand_over(walk, child, &file, status, maker);
        }
        close(child);
    }
    BUFFER_FOR_EACH(uint32_t, number, &entered)
        walk->others[*number].inode = status->stx_ino;
    buffer_clear(&entered);
    closedir(folder);
}

static void walk_mount(Walk *walk, const char *path)
{
    char inside[4096];
    snprintf(inside, sizeof inside, "%s/.", path);
    struct statx status;
    int root = pin(AT_FDCWD, inside, &status);
    if (root < 0) {
        walk->counts->failed += errno == EACCES;
        return;
    }
    walk_folder(walk, root, &status, false, 0);
    close(root);
}

JxFileCounts give_back(Message *folders, Link *link)
{
    JxFileCounts counts = {0};
    for (JxOwnership wanted; message_take(folders, &wanted, sizeof wanted);) {
        size_t size = wanted.other_count * sizeof(JxOtherJob);
        Walk walk = {
            wanted,       resize(NULL, size + 1),        wanted.uid, wanted.gid, .counts = &counts,
            .link = link, .report_at = now() + REPORT_MS};
        const char *path =
            message_take(folders, walk.others, size) ? message_take_string(folders) : NULL;
        if (path && find_caller(&walk))
            walk_mount(&walk, path);
        else
            counts.failed++;
        free(walk.others);
    }
    return counts;
}
