/* libarchive only reads and writes the format here. Its own access to the disk changes the umask
 * and the current folder, which a thread must not do. */
#include "base/archive.h"

#include "base/files.h"
#include "base/library.h"
#include "base/worker.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 128 << 10,
    HOLE_BYTES = 4096,
};

/* clang-format off */
#define FUNCTIONS(F)                                                                             \
    F(entry_copy_hardlink) F(entry_copy_pathname) F(entry_copy_stat) F(entry_copy_symlink)       \
    F(entry_free) F(entry_hardlink) F(entry_new) F(entry_pathname) F(entry_stat)                 \
    F(entry_symlink) F(error_string) F(free) F(read_data) F(read_new) F(read_next_header)        \
    F(read_open_fd) F(read_support_format_empty) F(read_support_format_tar) F(write_close)       \
    F(write_data) F(write_fail) F(write_header) F(write_new) F(write_open_fd)                    \
    F(write_set_bytes_in_last_block) F(write_set_bytes_per_block) F(write_set_format_gnutar)
#define POINTER(name) __typeof__(archive_##name) *(name);
#define SYMBOL(name) {"archive_" #name, (void *)&lib.name},
static struct { FUNCTIONS(POINTER) } lib;
static const JxSymbol symbols[] = {FUNCTIONS(SYMBOL) {NULL}};
/* clang-format on */
static JxLibrary library = {"libarchive.so.13", "libarchive13", symbols};

static bool fail_stream(struct archive *archive, GError **error)
{
    const char *cause = lib.error_string(archive);
    return jx_fail(error, JX_ERROR_FAILED, "the tar stream broke: %s", cause ? cause : "no cause");
}

typedef struct {
    const JxArchiveSource *source;
    struct archive *archive;
    GHashTable *names; /* of the files with several links, by jx_file_identity() */
    char *buffer;
} Packing;

static bool write_header(const Packing *packing, const char *name, struct stat status,
                         const char *hard_link, const char *symbolic_link, GError **error)
{
    status.st_uid = packing->source->uid;
    status.st_gid = packing->source->gid;
    struct archive_entry *header = lib.entry_new();
    lib.entry_copy_stat(header, &status);
    lib.entry_copy_pathname(header, name);
    lib.entry_copy_hardlink(header, hard_link);
    lib.entry_copy_symlink(header, symbolic_link);
    int result = lib.write_header(packing->archive, header);
    lib.entry_free(header);
    return result >= ARCHIVE_WARN || fail_stream(packing->archive, error);
}

static bool pack_content(const Packing *packing, const JxWalkEntry *entry, GError **error)
{
    JX_AUTO_FD int fd = jx_open_at(entry->at, O_RDONLY);
    for (off_t left = entry->status.st_size; left > 0;) {
        ssize_t count = fd < 0 ? -1 : read(fd, packing->buffer, MIN(left, BUFFER_BYTES));
        if (count < 0)
            return jx_fail_errno(error, "cannot read %s", entry->path);
        if (count == 0)
            return jx_fail(error, JX_ERROR_FAILED, "%s shrank while it was read", entry->path);
        if (lib.write_data(packing->archive, packing->buffer, count) != count)
            return fail_stream(packing->archive, error);
        if (!jx_worker_check(error))
            return false;
        left -= count;
    }
    return true;
}

static bool pack_entry(JxWalkEntry *entry, void *data, GError **error)
{
    const Packing *packing = data;
    const JxArchiveSource *source = packing->source;
    struct stat *status = &entry->status;
    bool wanted = S_ISREG(status->st_mode) || S_ISDIR(status->st_mode) || S_ISLNK(status->st_mode);
    if (source->filter && !source->filter(entry, &wanted, source->data, error))
        return false;
    g_autofree char *name = g_build_filename(source->name, entry->relative, NULL);
    if (!wanted || !*name)
        return true;

    char target[PATH_MAX + 1] = "";
    if (S_ISLNK(status->st_mode) &&
        readlinkat(entry->at.folder, entry->at.name, target, PATH_MAX) < 0)
        return jx_fail_errno(error, "cannot read %s", entry->path);
    const char *first_name = NULL;
    if (S_ISREG(status->st_mode) && status->st_nlink > 1) {
        g_autofree char *identity = jx_file_identity(status);
        first_name = g_hash_table_lookup(packing->names, identity);
        if (!first_name)
            g_hash_table_insert(packing->names, g_steal_pointer(&identity), g_strdup(name));
    }
    if (first_name || !S_ISREG(status->st_mode))
        status->st_size = 0;
    return write_header(packing, name, *status, first_name, *target ? target : NULL, error) &&
           (!status->st_size || pack_content(packing, entry, error));
}

static bool pack_folders_above(const Packing *packing, GError **error)
{
    const char *name = packing->source->name;
    const struct stat status = {.st_mode = S_IFDIR | 0755, .st_mtime = time(NULL)};
    for (const char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        g_autofree char *folder = g_strndup(name, slash - name);
        if (!write_header(packing, folder, status, NULL, NULL, error))
            return false;
    }
    return true;
}

bool jx_archive_pack(const JxArchiveSource *source, int fd, GError **error)
{
    if (!jx_library_load(&library, error))
        return false;
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *buffer = g_malloc(BUFFER_BYTES);
    struct archive *archive = lib.write_new();
    /* GNU's format takes names as bytes, whatever the locale. */
    lib.write_set_format_gnutar(archive);
    lib.write_set_bytes_per_block(archive, BUFFER_BYTES);
    lib.write_set_bytes_in_last_block(archive, 1);
    Packing packing = {source, archive, names, buffer};
    bool packed = (lib.write_open_fd(archive, fd) == ARCHIVE_OK || fail_stream(archive, error)) &&
                  pack_folders_above(&packing, error) &&
                  jx_walk(source->top, source->path, pack_entry, &packing, error);
    /* The end of a stream that has failed must not look like that of a whole one. */
    if (!packed)
        lib.write_fail(archive);
    if (lib.write_close(archive) != ARCHIVE_OK && packed)
        packed = fail_stream(archive, error);
    lib.free(archive);
    return packed;
}

typedef struct {
    char *relative;
    struct stat status;
} Folder;

typedef struct {
    struct archive *archive;
    const char *root;
    JxLocator locator;
    GArray *folders; /* of Folder; a read-only one gets its mode only when it is full */
    char *buffer;
} Unpacking;

/* NULL for a name with a "..". */
static char *clean_name(const char *name, GError **error)
{
    g_autofree char *wrapped = g_strconcat("/", name, "/", NULL);
    if (!name || strstr(wrapped, "/../")) {
        jx_fail(error, JX_ERROR_FAILED, "the tar stream has the unsafe name %s", name ? name : "");
        return NULL;
    }
    g_autofree char *clean = g_canonicalize_filename(wrapped + strspn(wrapped, "/"), "/");
    return g_strdup(clean + 1);
}

static bool set_attributes(int fd, const struct stat *status)
{
    mode_t readable = S_ISDIR(status->st_mode) ? 0500 : 0400;
    return fchmod(fd, (status->st_mode & 01777) | readable) == 0 &&
           futimens(fd, (struct timespec[]){status->st_mtim, status->st_mtim}) == 0;
}

static bool write_with_holes(int fd, const char *bytes, size_t length, off_t offset)
{
    static const char zeros[HOLE_BYTES];
    for (size_t start = 0, end; start < length; start = end + HOLE_BYTES) {
        for (end = start; end < length; end += HOLE_BYTES)
            if (memcmp(bytes + end, zeros, MIN(HOLE_BYTES, length - end)) == 0)
                break;
        if (end > start && (lseek(fd, offset + (off_t)start, SEEK_SET) < 0 ||
                            !jx_write_all(fd, bytes + start, MIN(end, length) - start, "", NULL)))
            return false;
    }
    return true;
}

static bool unpack_file(const Unpacking *unpacking, JxFileAt to, const struct stat *status,
                        const char *name, GError **error)
{
    JX_AUTO_FD int fd = jx_open_at(to, O_WRONLY | O_CREAT | O_EXCL);
    off_t size = 0;
    ssize_t count = 0;
    bool written = fd >= 0;
    for (; written &&
           (count = lib.read_data(unpacking->archive, unpacking->buffer, BUFFER_BYTES)) > 0;
         size += count)
        written = jx_worker_check(NULL) && write_with_holes(fd, unpacking->buffer, count, size);
    if (count < 0)
        return fail_stream(unpacking->archive, error);
    return (written && ftruncate(fd, size) == 0 && set_attributes(fd, status)) ||
           jx_fail_errno(error, "cannot unpack %s", name);
}

static bool unpack_entry(Unpacking *unpacking, struct archive_entry *header, GError **error)
{
    g_autofree char *name = clean_name(lib.entry_pathname(header), error);
    if (!name || !jx_worker_check(error))
        return false;
    const struct stat *status = lib.entry_stat(header);
    JxFileAt to = jx_locate(&unpacking->locator, unpacking->root, name, JX_MAKE);
    bool made = to.folder != -1;
    if (made && lib.entry_hardlink(header)) {
        g_autofree char *first_name = clean_name(lib.entry_hardlink(header), error);
        if (!first_name)
            return false;
        g_auto(JxLocator) locator = {0};
        JxFileAt first = jx_locate(&locator, unpacking->root, first_name, JX_DO_NOT_MAKE);
        made = linkat(first.folder, first.name, to.folder, to.name, 0) == 0;
    } else if (made && S_ISLNK(status->st_mode)) {
        const char *target = lib.entry_symlink(header);
        made = symlinkat(target ? target : "", to.folder, to.name) == 0;
    } else if (made && S_ISDIR(status->st_mode) && *name) {
        made = mkdirat(to.folder, to.name, 0700) == 0 || errno == EEXIST;
        g_array_append_vals(unpacking->folders, &(Folder){g_strdup(name), *status}, 1);
    } else if (made && S_ISREG(status->st_mode)) {
        return unpack_file(unpacking, to, status, name, error);
    }
    return made || jx_fail_errno(error, "cannot unpack %s", name);
}

static bool unpack_all(Unpacking *unpacking, int fd, GError **error)
{
    struct archive *archive = unpacking->archive;
    if (lib.read_open_fd(archive, fd, BUFFER_BYTES) != ARCHIVE_OK)
        return fail_stream(archive, error);
    struct archive_entry *header;
    /* A warning says that a name is not in the locale's encoding, and so is kept as bytes. */
    for (int result; (result = lib.read_next_header(archive, &header)) != ARCHIVE_EOF;) {
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return fail_stream(archive, error);
        if (!unpack_entry(unpacking, header, error))
            return false;
    }
    /* The writer would take it for a fault if its padding were not read. */
    while (read(fd, unpacking->buffer, BUFFER_BYTES) > 0)
        continue;
    for (guint i = unpacking->folders->len; i-- > 0;) {
        const Folder *folder = &g_array_index(unpacking->folders, Folder, i);
        JxFileAt at =
            jx_locate(&unpacking->locator, unpacking->root, folder->relative, JX_DO_NOT_MAKE);
        JX_AUTO_FD int opened = jx_open_at(at, O_RDONLY | O_DIRECTORY);
        if (opened < 0 || !set_attributes(opened, &folder->status))
            return jx_fail_errno(error, "cannot unpack %s", folder->relative);
    }
    return true;
}

static void folder_clear(void *folder)
{
    g_free(((Folder *)folder)->relative);
}

bool jx_archive_unpack(int fd, const char *folder, GError **error)
{
    if (!jx_library_load(&library, error))
        return false;
    g_autoptr(GArray) folders = g_array_new(FALSE, FALSE, sizeof(Folder));
    g_array_set_clear_func(folders, folder_clear);
    g_autofree char *buffer = g_malloc(BUFFER_BYTES);
    Unpacking unpacking = {lib.read_new(), folder, .folders = folders, .buffer = buffer};
    lib.read_support_format_tar(unpacking.archive);
    lib.read_support_format_empty(unpacking.archive);
    bool unpacked = unpack_all(&unpacking, fd, error);
    jx_locator_clear(&unpacking.locator);
    lib.free(unpacking.archive);
    return unpacked;
}
