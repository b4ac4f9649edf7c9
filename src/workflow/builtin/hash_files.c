#include "workflow/builtin/hash_files.h"

#include "base/files.h"
#include "base/worker.h"
#include "workflow/builtin/search.h"

#include <fcntl.h>
#include <unistd.h>

bool jx_digest_file(GChecksum *sum, JxFileAt file, const char *path, GError **error)
{
    JX_AUTO_FD int fd = jx_open_at(file, O_RDONLY);
    g_autoptr(GChecksum) content = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 block[65536];
    ssize_t count = -1;
    while (fd >= 0 && (count = TEMP_FAILURE_RETRY(read(fd, block, sizeof block))) > 0) {
        if (!jx_worker_check(error))
            return false;
        g_checksum_update(content, block, count);
    }
    if (count < 0)
        return jx_fail_errno(error, "cannot read %s", path);
    gsize length = sizeof block;
    g_checksum_get_digest(content, block, &length);
    g_checksum_update(sum, block, (gssize)length);
    return true;
}

typedef struct {
    JxFileReader *reader;
    GChecksum *sum;
    bool matched;
} Hashing;

static bool add_match(const JxMatch *match, void *data, GError **error)
{
    Hashing *hashing = data;
    JxFileReader *reader = hashing->reader;
    /* A link to a file counts even where links to folders are not followed. What it leads to is
     * copied here only if it is in the workspace. */
    struct stat status = match->status;
    g_autofree char *real = S_ISLNK(status.st_mode)
                                ? jx_file_reader_resolve(reader, match->real, NULL)
                                : g_strdup(match->real);
    if (real && S_ISLNK(status.st_mode) && jx_path_within(real, reader->workspace) &&
        !jx_file_reader_stat(reader, real, &status, error))
        return false;
    if (!real || !jx_stat_at(jx_file_reader_locate(reader, real), &status) ||
        !S_ISREG(status.st_mode))
        return true;
    hashing->matched = true;
    return jx_digest_file(hashing->sum, jx_file_reader_locate(reader, real), real, error);
}

/* Only the workspace's files count. */
static void keep_to_workspace(JxSearch *search, const char *workspace)
{
    bool covered = false;
    for (guint i = search->roots->len; i-- > 0;) {
        if (jx_path_within(search->roots->pdata[i], workspace))
            continue;
        covered |= jx_path_within(workspace, search->roots->pdata[i]);
        g_ptr_array_remove_index(search->roots, i);
    }
    if (covered)
        g_ptr_array_add(search->roots, (char *)workspace);
}

char *jx_hash_files(JxFileReader *reader, const char *const *patterns, GError **error)
{
    bool follow = *patterns && g_str_has_prefix(*patterns, "--");
    if (follow && g_ascii_strcasecmp(*patterns, "--follow-symbolic-links") != 0) {
        jx_fail(error, JX_ERROR_INVALID,
                "hashFiles() has no option '%s'; its only one is --follow-symbolic-links",
                *patterns);
        return NULL;
    }
    g_autofree char *lines = g_strjoinv("\n", (char **)patterns + follow);
    g_autoptr(JxSearch) search = jx_search_new(reader, lines, error);
    if (!search || !jx_file_reader_open(reader, error))
        return NULL;
    search->links = follow ? JX_FOLLOW_ALL : JX_FOLLOW_NONE;
    keep_to_workspace(search, reader->workspace);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    Hashing hashing = {reader, sum};
    if (!jx_search_walk(search, reader, add_match, &hashing, error))
        return NULL;
    return g_strdup(hashing.matched ? g_checksum_get_string(sum) : "");
}
