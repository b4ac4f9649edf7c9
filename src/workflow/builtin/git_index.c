/* git has no command that takes a file's time and size on trust, so they are written into the
 * index here. gitformat-index(5) describes its version 2. */
#include "workflow/builtin/git_index.h"

#include "base/files.h"
#include "base/git.h"

#include <fcntl.h>
#include <string.h>

#define SIGNATURE "DIRC\0\0\0\2"

enum {
    COUNT_OFFSET = 8,
    HEADER_BYTES = 12,
    /* An entry has ten numbers, the object's id, flags, and a name that NULs fill up. */
    SECONDS_OFFSET = 8,
    NANOSECONDS_OFFSET = 12,
    SIZE_OFFSET = 36,
    NUMBERS_BYTES = 40,
    FLAGS_BYTES = 2,
    ENTRY_ALIGNMENT = 8,
};

static void put_number(char *place, guint32 number)
{
    memcpy(place, &(guint32){GUINT32_TO_BE(number)}, sizeof number);
}

/* Returns whether each entry has got a stamp. A NUL follows the `length` bytes of `index`. */
static bool stamp_entries(char *index, size_t length, size_t id_bytes, GHashTable *unchanged)
{
    guint32 count;
    memcpy(&count, index + COUNT_OFFSET, sizeof count);
    count = GUINT32_FROM_BE(count);
    size_t name_offset = NUMBERS_BYTES + id_bytes + FLAGS_BYTES, stamped = 0;
    for (size_t i = 0, at = HEADER_BYTES; i < count && at + name_offset < length; i++) {
        const char *name = index + at + name_offset;
        const JxFileStamp *stamp = g_hash_table_lookup(unchanged, name);
        if (stamp) {
            put_number(index + at + SECONDS_OFFSET, (guint32)stamp->modified.tv_sec);
            put_number(index + at + NANOSECONDS_OFFSET, (guint32)stamp->modified.tv_nsec);
            put_number(index + at + SIZE_OFFSET, (guint32)stamp->size);
            stamped++;
        }
        at += ((name_offset + strlen(name)) / ENTRY_ALIGNMENT + 1) * ENTRY_ALIGNMENT;
    }
    return stamped == count;
}

/* An index ends with the hash of all before it. */
static void renew_checksum(char *index, size_t length, size_t id_bytes)
{
    bool is_sha1 = id_bytes == (size_t)g_checksum_type_get_length(G_CHECKSUM_SHA1);
    g_autoptr(GChecksum) sum = g_checksum_new(is_sha1 ? G_CHECKSUM_SHA1 : G_CHECKSUM_SHA256);
    g_checksum_update(sum, (guchar *)index, (gssize)(length - id_bytes));
    g_checksum_get_digest(sum, (guint8 *)index + length - id_bytes, &id_bytes);
}

bool jx_git_index_make(const char *folder, GError **error)
{
    return jx_git_run(
        &(JxGitCall){folder, .env = JX_GIT("GIT_INDEX_VERSION=2")},
        JX_GIT("-c", "core.splitIndex=false", "read-tree", "--no-recurse-submodules", "HEAD"),
        error);
}

bool jx_git_index_stamp(const char *folder, const char *commit, GHashTable *unchanged,
                        GError **error)
{
    g_autofree char *path = g_build_filename(folder, ".git", "index", NULL);
    g_autofree char *index = NULL;
    size_t length, id_bytes = strlen(commit) / 2;
    bool is_complete = false;
    if (g_file_get_contents(path, &index, &length, NULL) && length >= HEADER_BYTES + id_bytes &&
        memcmp(index, SIGNATURE, COUNT_OFFSET) == 0) {
        is_complete = stamp_entries(index, length, id_bytes, unchanged);
        renew_checksum(index, length, id_bytes);
        JX_AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
        if (fd < 0)
            return jx_fail_errno(error, "cannot write %s", path);
        if (!jx_write_all(fd, index, length, path, error))
            return false;
    }
    return is_complete || jx_git(folder, JX_GIT("update-index", "-q", "--refresh"), error);
}
