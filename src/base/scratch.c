#include "base/scratch.h"

#include "base/owner.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>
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
