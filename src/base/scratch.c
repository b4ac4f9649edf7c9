#include "base/scratch.h"

#include "base/files.h"
#include "base/owner.h"
#include "base/text.h"
#include "base/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

char *jx_user_folder(GError **error)
{
    g_autofree char *temporary = g_canonicalize_filename(g_get_tmp_dir(), NULL);
    g_autofree char *path = g_strdup_printf("%s/jobexec-%u", temporary, geteuid());
    /* Jobs get paths below it in variables, and in PATH, which has no way to quote a colon. */
    if (strchr(path, ':') || !g_utf8_validate(path, -1, NULL)) {
        g_autofree char *shown = jx_printable(temporary);
        jx_fail(error, JX_ERROR_INVALID,
                "cannot work in %s: set TMPDIR to a path that is UTF-8 text with no colon", shown);
        return NULL;
    }
    struct stat status;
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) || lstat(path, &status) != 0) {
        jx_fail_errno(error, "cannot make the folder %s (TMPDIR chooses the place)", path);
        return NULL;
    }
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077)) {
        jx_fail(error, JX_ERROR_DENIED,
                "%s is not a private folder of yours; remove it, or set TMPDIR", path);
        return NULL;
    }
    return g_steal_pointer(&path);
}

char *jx_cache_folder(const char *name, GError **error)
{
    g_autofree char *top = g_build_filename(g_get_user_cache_dir(), "jobexec", NULL);
    /* The folder is private, since a cache may hold tokens. A service account may have no home. */
    if (g_mkdir_with_parents(top, 0700) != 0 || chmod(top, 0700) != 0) {
        g_free(top);
        top = jx_user_folder(error);
    }
    g_autofree char *path = top ? g_build_filename(top, name, NULL) : NULL;
    return path && jx_make_folder(path, error) ? g_canonicalize_filename(path, NULL) : NULL;
}

char *jx_scratch_folder(const char *purpose, GError **error)
{
    g_autofree char *parent = jx_user_folder(error);
    if (!parent)
        return NULL;
    g_autofree char *random = jx_random_hex(8);
    g_autofree char *path =
        g_strdup_printf("%s/%s-%s-%s", parent, jx_owner_self(), purpose, random);
    /* The parent keeps other users out; any user of a container must get in, whatever the umask. */
    if (mkdir(path, 0755) != 0 || chmod(path, 0755) != 0) {
        jx_fail_errno(error, "cannot make the folder %s", path);
        return NULL;
    }
    return g_steal_pointer(&path);
}

GPtrArray *jx_abandoned_folders(void)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *parent = jx_user_folder(NULL);
    g_autoptr(GDir) folder = parent ? g_dir_open(parent, 0, NULL) : NULL;
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        if (jx_owner_is_dead(name))
            g_ptr_array_add(paths, g_build_filename(parent, name, NULL));
    }
    return paths;
}

/* Numbered folders */

/* The lock's file stands beside the folder, and holds the folder's scratch name. */
#define LOCK_SUFFIX ".slot"

/* -1 with EWOULDBLOCK if the path is taken. */
static int try_lock(const char *path)
{
    g_autofree char *file = g_strconcat(path, LOCK_SUFFIX, NULL);
    for (;;) {
        int fd = open(file, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        struct stat status;
        if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0 || fstat(fd, &status) != 0) {
            jx_close(&fd);
            return -1;
        }
        /* Its last holder may have removed the file since we opened it. */
        if (status.st_nlink)
            return fd;
        close(fd);
    }
}

/* True if the path is free afterwards. */
static bool move_out(const JxNumberedFolder *numbered)
{
    char name[NAME_MAX + 1] = "";
    if (pread(numbered->lock, name, NAME_MAX, 0) > 0) {
        g_autofree char *parent = g_path_get_dirname(numbered->path);
        g_autofree char *scratch = g_build_filename(parent, name, NULL);
        if (rename(numbered->path, scratch) == 0)
            return true;
    }
    return jx_remove_tree(numbered->path, NULL);
}

static bool move_in(const JxNumberedFolder *numbered, const char *scratch)
{
    const char *name = strrchr(scratch, '/') + 1;
    return pwrite(numbered->lock, name, strlen(name) + 1, 0) > 0 &&
           rename(scratch, numbered->path) == 0;
}

static void release(JxNumberedFolder *numbered)
{
    jx_close(&numbered->lock);
    g_clear_pointer(&numbered->path, g_free);
}

JxNumberedFolder jx_numbered_folder_take(const char *scratch, const char *name)
{
    g_autofree char *parent = g_path_get_dirname(scratch);
    for (unsigned number = 1;; number++) {
        JxNumberedFolder numbered = {g_strdup_printf("%s/%s-%u", parent, name, number)};
        numbered.lock = try_lock(numbered.path);
        bool is_taken = numbered.lock < 0 ? errno == EWOULDBLOCK : !move_out(&numbered);
        if (is_taken || numbered.lock < 0 || !move_in(&numbered, scratch))
            release(&numbered);
        if (!is_taken)
            return numbered;
    }
}

void jx_numbered_folder_leave(JxNumberedFolder *numbered)
{
    if (numbered->lock >= 0 && move_out(numbered)) {
        g_autofree char *file = g_strconcat(numbered->path, LOCK_SUFFIX, NULL);
        unlink(file);
    }
    release(numbered);
}

void jx_vacate_numbered_folders(void)
{
    g_autofree char *parent = jx_user_folder(NULL);
    g_autoptr(GDir) folder = parent ? g_dir_open(parent, 0, NULL) : NULL;
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        if (!g_str_has_suffix(name, LOCK_SUFFIX))
            continue;
        int length = (int)(strlen(name) - strlen(LOCK_SUFFIX));
        JxNumberedFolder numbered = {g_strdup_printf("%s/%.*s", parent, length, name)};
        numbered.lock = try_lock(numbered.path);
        jx_numbered_folder_leave(&numbered);
    }
}
