#include "cards/drain.h"

#include "base/text.h"
#include "cards/sysroot.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER "/var/lib/jobexec/drained"

static char *path_of(const char *place)
{
    g_autofree char *folder = jx_sysroot_path(FOLDER);
    return g_build_filename(folder, place, NULL);
}

bool jx_drain_read(const char *place, JxDrain *drain)
{
    g_autofree char *path = path_of(place);
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    size_t limit = (size_t)8 * JX_DRAIN_REASON_LIMIT;
    g_autofree char *text = S_ISREG(status.st_mode) ? jx_read_text(path, limit, NULL) : NULL;
    drain->reason = jx_printable(text ? g_strstrip(text) : "");
    drain->since_us = status.st_mtime * G_USEC_PER_SEC;
    return true;
}

static bool fail_to_write(GError **error)
{
    int cause = errno;
    g_autofree char *folder = path_of(NULL);
    bool is_denied = cause == EACCES || cause == EPERM;
    return jx_fail(error, JX_ERROR_FAILED, "cannot write to %s: %s%s", folder, g_strerror(cause),
                   is_denied ? "; use sudo, or let a group of yours write there" : "");
}

static bool write_file(const char *place, const char *reason, GError **error)
{
    g_autofree char *folder = path_of(NULL);
    g_autofree char *path = path_of(place);
    g_autofree char *line = g_strconcat(reason, "\n", NULL);
    if (g_mkdir_with_parents(folder, 0755) != 0 || access(folder, W_OK) != 0)
        return fail_to_write(error);
    return g_file_set_contents_full(
        path, line, -1, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE, 0644, error);
}

bool jx_drain_begin(const char *place, const char *reason, GError **error)
{
    /* Every user's jobs must see the file, whatever the operator's umask is. */
    mode_t mask = umask(022);
    bool is_written = write_file(place, reason, error);
    umask(mask);
    return is_written;
}

bool jx_drain_end(const char *place, GError **error)
{
    g_autofree char *path = path_of(place);
    return unlink(path) == 0 || errno == ENOENT || fail_to_write(error);
}
