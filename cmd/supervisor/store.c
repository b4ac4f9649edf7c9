#include "store.h"

#include "manifest.h"

#include "transfer/wire.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define TAKEN "taken"

enum {
    UNUSED_SECONDS = 30 * 24 * 3600
};

_Noreturn void fail(const char *what, const char *path)
{
    fprintf(stderr, "%s %s%s%s", what, path, errno ? ": " : "", errno ? strerror(errno) : "");
    exit(1);
}

bool remove_tree(int folder, const char *name)
{
    if (unlinkat(folder, name, 0) == 0 || errno == ENOENT)
        return true;
    if (errno != EISDIR)
        return false;
    fchmodat(folder, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
    DIR *listing = fdopendir(openat(folder, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            remove_tree(dirfd(listing), entry->d_name);
    }
    if (listing)
        closedir(listing);
    return unlinkat(folder, name, AT_REMOVEDIR) == 0;
}

/* A submitted command holds no lock, but works in its copy. */
static bool is_worked_in(const char *copy)
{
    char real[PATH_MAX], folder[PATH_MAX];
    glob_t links = {0};
    bool found = !realpath(copy, real) || glob("/proc/[0-9]*/cwd", GLOB_NOSORT, NULL, &links) != 0;
    for (size_t i = 0; !found && i < links.gl_pathc; i++) {
        size_t length = strlen(real);
        found = readlink(links.gl_pathv[i], folder, sizeof folder) > (ssize_t)length &&
                strncmp(folder, real, length) == 0 && folder[length] == '/';
    }
    globfree(&links);
    return found;
}

static void remove_unused_copies(void)
{
    glob_t copies = {0};
    glob("*/[0-9]*", GLOB_NOSORT, NULL, &copies);
    for (size_t i = 0; i < copies.gl_pathc; i++) {
        char *copy = copies.gl_pathv[i];
        struct stat status;
        int fd = open(copy, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
        if (fstat(fd, &status) == 0 && status.st_mtime < time(NULL) - UNUSED_SECONDS &&
            flock(fd, LOCK_EX | LOCK_NB) == 0 && !is_worked_in(copy) &&
            remove_tree(AT_FDCWD, copy)) {
            *strchr(copy, '/') = '\0';
            rmdir(copy);
        }
        close(fd);
    }
    globfree(&copies);
}

static void enter(const char *folder)
{
    if ((mkdir(folder, S_IRWXU) != 0 && errno != EEXIST) || chdir(folder) != 0)
        fail("cannot make the folder", folder);
}

static void enter_store(const char *store)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (*store) {
        enter(store);
        return;
    }
    if (cache && *cache == '/') {
        enter(cache);
    } else {
        enter(home ? home : ".");
        enter(".cache");
    }
    enter("jobexec");
    enter("workspaces");
}

void store_enter_free(const char *store, const char *key)
{
    enter_store(store);
    remove_unused_copies();
    enter(key);
    for (unsigned number = 1;; number++) {
        char name[16];
        snprintf(name, sizeof name, "%u", number);
        enter(name);
        int fd = open(".", O_RDONLY | O_DIRECTORY);
        bool is_locked = flock(fd, LOCK_EX | LOCK_NB) != 0;
        if (is_locked && errno != EWOULDBLOCK)
            fail("cannot lock", "a copy");
        if (!is_locked && access(TAKEN, F_OK) != 0) {
            futimens(fd, NULL);
            return;
        }
        close(fd);
        enter("..");
    }
}

static bool is_taken_by(const char *file, const char *id)
{
    char holder[64];
    return read_small_file(file, holder, sizeof holder) && strcmp(holder, id) == 0;
}

void store_enter_taken(const char *store, const char *key, const char *id)
{
    glob_t files = {0};
    enter_store(store);
    if (chdir(key) == 0)
        glob("*/" TAKEN, GLOB_NOSORT, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        if (!is_taken_by(files.gl_pathv[i], id))
            continue;
        *strchr(files.gl_pathv[i], '/') = '\0';
        enter(files.gl_pathv[i]);
        /* The holder of the lock may fetch the results itself. */
        if (flock(open(".", O_RDONLY | O_DIRECTORY), LOCK_EX) == 0 && is_taken_by(TAKEN, id))
            return;
        break;
    }
    fprintf(stderr, "nothing is kept for %s; it ran on another machine, or has been removed", id);
    exit(JX_EXIT_NO_COPY);
}

int store_open_latest(void)
{
    glob_t manifests = {0};
    glob("../*/" MANIFEST_NAME, GLOB_NOSORT, NULL, &manifests);
    char *latest = NULL;
    int64_t latest_time = 0;
    for (size_t i = 0; i < manifests.gl_pathc; i++) {
        struct stat status;
        if (stat(manifests.gl_pathv[i], &status) == 0 &&
            jx_nanoseconds(status.st_mtim) > latest_time) {
            latest = manifests.gl_pathv[i];
            latest_time = jx_nanoseconds(status.st_mtim);
        }
    }
    if (latest)
        *strrchr(latest, '/') = '\0';
    int fd = latest ? open(latest, O_RDONLY | O_DIRECTORY) : -1;
    globfree(&manifests);
    return fd;
}

void store_take(const char *id)
{
    int fd = open(TAKEN, O_WRONLY | O_CREAT, 0600);
    if (fd < 0 || write(fd, id, strlen(id)) < 0 || close(fd) != 0) {
        int cause = errno;
        store_release();
        errno = cause;
        fail("cannot write", "the copy's record");
    }
}

void store_release(void)
{
    unlink(TAKEN);
}
