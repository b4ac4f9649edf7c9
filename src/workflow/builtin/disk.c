#include "workflow/builtin/disk.h"

#include "base/files.h"
#include "base/scratch.h"
#include "base/text.h"
#include "workflow/builtin/container_copy.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40
};

struct JxDisk {
    JxView view;
    /* Stands for the container's own root, and holds what is copied out of it or into it. */
    char *stage;
    /* Walks come in order, so the last folder is the next one too, as a rule. */
    char *last_path, *last_name;
    int last_folder;
};

JxDisk *jx_disk_new(const JxView *view)
{
    JxDisk *disk = g_new(JxDisk, 1);
    *disk = (JxDisk){.view = view ? *view : (JxView){0}, .last_folder = -1};
    return disk;
}

static void forget_last(JxDisk *disk)
{
    g_clear_pointer(&disk->last_path, g_free);
    jx_close(&disk->last_folder);
}

void jx_disk_free(JxDisk *disk)
{
    forget_last(disk);
    if (disk->stage)
        jx_remove_tree(disk->stage, NULL);
    g_free(disk->stage);
    g_free(disk->last_name);
    g_free(disk);
}

static bool is_container_only(const JxDisk *disk, const char *real)
{
    return disk->view.container && !jx_view_mount(&disk->view, real);
}

static bool ensure_stage(JxDisk *disk, GError **error)
{
    if (!disk->stage)
        disk->stage = jx_scratch_folder("container", error);
    return disk->stage != NULL;
}

/* The path on this machine, and in *root the part of it that the job cannot have changed. */
static char *outside_path(JxDisk *disk, const char *real, bool make, const char **root)
{
    const JxView *view = &disk->view;
    if (is_container_only(disk, real)) {
        errno = ENOENT;
        if (!disk->stage && !(make && ensure_stage(disk, NULL)))
            return NULL;
        *root = disk->stage;
        return g_build_filename(disk->stage, real + 1, NULL);
    }
    const JxViewMount *mount = view->container ? jx_view_mount(view, real) : NULL;
    *root = mount ? mount->outside : "/";
    char *path = g_build_filename(*root, jx_path_below(real, mount ? mount->inside : "/"), NULL);
    for (size_t i = 0; mount && i < view->mount_count; i++) {
        if (jx_path_within(*root, view->mounts[i].outside))
            *root = view->mounts[i].outside;
    }
    return path;
}

static int open_below(const char *root, const char *relative, bool make)
{
    const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    int folder = open(root, flags);
    g_autofree char *names = g_strdup(relative);
    for (char *rest = *names ? names : NULL; rest && folder >= 0;) {
        const char *name = strsep(&rest, "/");
        int next = openat(folder, name, flags | O_NOFOLLOW);
        if (next < 0 && make && errno == ENOENT &&
            (mkdirat(folder, name, 0777) == 0 || errno == EEXIST))
            next = openat(folder, name, flags | O_NOFOLLOW);
        jx_close(&folder);
        folder = next;
    }
    return folder;
}

JxFileAt jx_disk_locate(JxDisk *disk, const char *real, bool make)
{
    const char *root;
    g_autofree char *path = outside_path(disk, real, make, &root);
    if (!path)
        return (JxFileAt){-1, "."};
    bool top = !*jx_path_below(path, root);
    g_autofree char *parent = top ? g_strdup(path) : g_path_get_dirname(path);
    if (disk->last_folder < 0 || !g_str_equal(parent, disk->last_path)) {
        forget_last(disk);
        disk->last_path = g_strdup(parent);
        disk->last_folder = open_below(root, jx_path_below(parent, root), make);
    }
    g_free(disk->last_name);
    disk->last_name = g_strdup(top ? "." : jx_path_below(path, parent));
    return (JxFileAt){disk->last_folder, disk->last_name};
}

bool jx_disk_stat(JxDisk *disk, const char *real, struct stat *status)
{
    JxFileAt place = jx_disk_locate(disk, real, false);
    return place.folder >= 0 && fstatat(place.folder, place.name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

int jx_disk_open(JxDisk *disk, const char *real, int flags)
{
    JxFileAt place = jx_disk_locate(disk, real, false);
    if (place.folder < 0)
        return -1;
    return openat(place.folder, place.name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

char *jx_disk_resolve(JxDisk *disk, const char *path, GError **error)
{
    g_autofree char *real = g_strdup("/");
    g_autofree char *pending = g_strdup(path);
    int links = 0;
    for (char *rest = pending; rest;) {
        g_autofree char *next = g_canonicalize_filename(strsep(&rest, "/"), real);
        char target[PATH_MAX];
        JxFileAt place = jx_disk_locate(disk, next, false);
        ssize_t length = readlinkat(place.folder, place.name, target, sizeof target);
        if (length <= 0) {
            g_free(real);
            real = g_steal_pointer(&next);
            continue;
        }
        if (++links > MAX_LINKS) {
            jx_fail(error, JX_ERROR_FAILED, "%s leads through too many symbolic links", path);
            return NULL;
        }
        if (*target == '/')
            real[1] = '\0';
        rest = g_strdup_printf("%.*s/%s", (int)length, target, rest ? rest : "");
        g_free(pending);
        pending = rest;
    }
    return g_steal_pointer(&real);
}

static bool copy_out(JxDisk *disk, const char *real, GError **error)
{
    if (!real[1])
        return jx_fail(error, JX_ERROR_INVALID,
                       "this would search the whole container; start the pattern with a folder");
    if (!ensure_stage(disk, error))
        return false;
    if (jx_disk_locate(disk, real, true).folder < 0)
        return jx_fail_errno(error, "cannot copy %s out of the container", real);
    g_autofree char *path = g_build_filename(disk->stage, real, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    return jx_container_copy_out(disk->view.container, real, parent, error);
}

char *jx_disk_fetch(JxDisk *disk, const char *path, GError **error)
{
    g_autofree char *copied = NULL;
    /* What comes out may be a link to another place that only the container has. */
    for (int round = 0;; round++) {
        g_autofree char *real = jx_disk_resolve(disk, path, error);
        if (!real || !is_container_only(disk, real) || g_strcmp0(real, copied) == 0 ||
            round == MAX_LINKS)
            return g_steal_pointer(&real);
        if (!copy_out(disk, real, error))
            return NULL;
        g_free(copied);
        copied = g_steal_pointer(&real);
    }
}

bool jx_disk_deliver(JxDisk *disk, const char *real, GError **error)
{
    struct stat status;
    return !is_container_only(disk, real) || !jx_disk_stat(disk, real, &status) ||
           jx_container_copy_in(disk->view.container, disk->stage, real, error);
}
