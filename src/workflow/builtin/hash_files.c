#include "workflow/builtin/hash_files.h"

#include "base/files.h"
#include "workflow/builtin/builtin.h"
#include "workflow/builtin/glob.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

bool jx_digest_file(GChecksum *sum, JxDisk *disk, const char *real, GError **error)
{
    JX_AUTO_FD int fd = jx_disk_open(disk, real, O_RDONLY);
    g_autoptr(GChecksum) content = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 block[65536];
    ssize_t count = -1;
    while (fd >= 0 && (count = TEMP_FAILURE_RETRY(read(fd, block, sizeof block))) > 0)
        g_checksum_update(content, block, count);
    if (count < 0)
        return jx_fail_errno(error, "cannot read %s", real);
    gsize length = sizeof block;
    g_checksum_get_digest(content, block, &length);
    g_checksum_update(sum, block, (gssize)length);
    return true;
}

typedef struct {
    JxDisk *disk;
    GChecksum *sum;
    bool matched;
} Hashing;

static bool add_match(const JxMatch *match, void *data, GError **error)
{
    Hashing *hashing = data;
    /* A link to a file counts even where links to folders are not followed. */
    struct stat status = match->status;
    g_autofree char *real = S_ISLNK(status.st_mode)
                                ? jx_disk_resolve(hashing->disk, match->real, NULL)
                                : g_strdup(match->real);
    if (!real || !jx_disk_stat(hashing->disk, real, &status) || !S_ISREG(status.st_mode))
        return true;
    hashing->matched = true;
    return jx_digest_file(hashing->sum, hashing->disk, real, error);
}

/* Only the workspace's files count. */
static void keep_to_workspace(JxGlob *glob, const char *workspace)
{
    bool covered = false;
    for (guint i = glob->roots->len; i-- > 0;) {
        if (jx_path_within(glob->roots->pdata[i], workspace))
            continue;
        covered |= jx_path_within(workspace, glob->roots->pdata[i]);
        g_ptr_array_remove_index(glob->roots, i);
    }
    if (covered)
        g_ptr_array_add(glob->roots, (char *)workspace);
}

char *jx_hash_files(const JxView *view, const char *const *patterns, GError **error)
{
    bool follow = g_strcmp0(*patterns, "--follow-symbolic-links") == 0;
    g_autofree char *lines = g_strjoinv("\n", (char **)patterns + follow);
    g_autoptr(JxGlob) glob = jx_glob_new(view, lines, error);
    if (!glob)
        return NULL;
    glob->follow_links = follow;
    glob->mounts_only = true;
    keep_to_workspace(glob, view->workspace);
    g_autoptr(JxDisk) disk = jx_disk_new(view);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    Hashing hashing = {disk, sum};
    if (!jx_glob_walk(glob, disk, add_match, &hashing, error))
        return NULL;
    return g_strdup(hashing.matched ? g_checksum_get_string(sum) : "");
}
