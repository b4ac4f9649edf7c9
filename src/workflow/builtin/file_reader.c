#include "workflow/builtin/file_reader.h"

#include "base/archive.h"
#include "base/files.h"
#include "base/scratch.h"
#include "base/tree.h"
#include "base/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40
};

JxFileReader *jx_file_reader_new(JxFiles *files, const char *workspace, const char *home)
{
    JxFileReader *reader = g_new(JxFileReader, 1);
    *reader = (JxFileReader){
        .files = jx_files_ref(files),
        .workspace = g_strdup(workspace),
        .home = g_strdup(home),
        .volumes = jx_path_map_new(),
        .readable = jx_path_map_new(),
    };
    return reader;
}

bool jx_file_reader_open(JxFileReader *reader, GError **error)
{
    const JxFiles *files = reader->files;
    if (files->operations.list_volumes &&
        !files->operations.list_volumes(files->data, reader->volumes, error)) {
        g_prefix_error(error, "cannot list the job's volumes: ");
        return false;
    }
    jx_path_map_add_all(reader->readable, files->shared);
    jx_path_map_add_all(reader->readable, reader->volumes);
    return true;
}

void jx_file_reader_free(JxFileReader *reader)
{
    jx_locator_clear(&reader->locator);
    if (reader->scratch)
        jx_discard_at(AT_FDCWD, reader->scratch);
    jx_files_unref(reader->files);
    jx_path_map_free(reader->volumes);
    jx_path_map_free(reader->readable);
    g_free(reader->workspace);
    g_free(reader->home);
    g_free(reader->scratch);
    g_free(reader);
}

char *jx_file_reader_absolute(const JxFileReader *reader, const char *path)
{
    bool home = path[0] == '~' && (!path[1] || path[1] == '/');
    g_autofree char *whole = home           ? g_build_filename(reader->home, path + 1, NULL)
                             : *path == '/' ? g_strconcat("///", path, NULL) /* "//" would stay */
                                            : g_strdup(path);
    return g_canonicalize_filename(whole, reader->workspace);
}

const JxMapping *jx_file_reader_volume(const JxFileReader *reader, const char *real)
{
    const JxMapping *volume = jx_path_map_find(reader->volumes, real);
    const JxMapping *shared = volume ? jx_path_map_find(reader->files->shared, real) : NULL;
    return shared && strlen(shared->inside) > strlen(volume->inside) ? NULL : volume;
}

/* One mount's folder may lie inside another's, where the job could put a link in its place. So the
 * root is the outermost of them. */
static char *path_in(const JxPathMap *map, const char *real, const char **root)
{
    g_autofree char *path = jx_path_map_outside(map, real);
    if (!path)
        return NULL;
    *root = jx_path_map_find(map, real)->outside;
    for (size_t i = 0; i < map->count; i++) {
        if (map->mounts[i].outside && jx_path_within(*root, map->mounts[i].outside))
            *root = map->mounts[i].outside;
    }
    return g_strdup(jx_path_below(path, *root));
}

char *jx_file_reader_shared_path(const JxFileReader *reader, const char *real, const char **root)
{
    return path_in(reader->files->shared, real, root);
}

JxFileAt jx_file_reader_locate(JxFileReader *reader, const char *real)
{
    const JxMapping *mount = jx_path_map_find(reader->readable, real);
    if (!mount || !mount->outside) {
        errno = ENOENT;
        return (JxFileAt){-1, "."};
    }
    const char *root = reader->scratch;
    g_autofree char *relative = NULL;
    if (reader->scratch && jx_path_within(mount->outside, reader->scratch))
        relative = g_build_filename(jx_path_below(mount->outside, reader->scratch),
                                    jx_path_below(real, mount->inside), NULL);
    else
        relative =
            path_in(jx_file_reader_volume(reader, real) ? reader->readable : reader->files->shared,
                    real, &root);
    /* A volume may be a single file. */
    if (!*relative && jx_file_reader_volume(reader, real))
        return (JxFileAt){AT_FDCWD, root};
    return jx_locate(&reader->locator, root, relative, JX_DO_NOT_MAKE);
}

char *jx_file_reader_resolve(JxFileReader *reader, const char *path, GError **error)
{
    g_autofree char *real = g_strdup("/");
    g_autofree char *pending = g_strdup(path);
    int links = 0;
    for (char *rest = pending; rest;) {
        g_autofree char *next = g_canonicalize_filename(strsep(&rest, "/"), real);
        char target[PATH_MAX];
        JxFileAt file = jx_file_reader_locate(reader, next);
        ssize_t length = readlinkat(file.folder, file.name, target, sizeof target);
        if (length <= 0) {
            g_free(real);
            real = g_steal_pointer(&next);
            continue;
        }
        if (++links > MAX_LINKS) {
            jx_fail(error, JX_ERROR_INVALID, "%s leads through too many symbolic links", path);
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

typedef struct {
    const JxFiles *files;
    const char *real, *folder;
} Download;

static bool get_stream(int fd, void *data, GError **error)
{
    const Download *download = data;
    return download->files->operations.get(download->files->data, download->real, fd, error);
}

static bool unpack_stream(int fd, void *data, GError **error)
{
    return jx_archive_unpack(fd, ((Download *)data)->folder, error);
}

static bool copy_here(JxFileReader *reader, const char *real, GError **error)
{
    if (!real[1])
        return jx_fail(error, JX_ERROR_DENIED,
                       "this would search the whole container; start the pattern with a folder");
    if (!reader->scratch && !(reader->scratch = jx_scratch_folder("copies", error)))
        return false;
    g_autofree char *folder = g_strdup_printf("%s/%zu", reader->scratch, reader->readable->count);
    if (!jx_make_folder(folder, error) ||
        !jx_worker_pipe(get_stream, unpack_stream, &(Download){reader->files, real, folder},
                        error)) {
        g_prefix_error(error, "cannot copy %s out of the container: ", real);
        return false;
    }
    g_autofree char *copy = g_strconcat(folder, strrchr(real, '/'), NULL);
    jx_path_map_add(reader->readable, real, copy);
    return true;
}

/* False with errno at EACCES if this machine does not see the file, or this user may not read it.
 */
static bool stat_readable(JxFileReader *reader, const char *real, struct stat *status)
{
    const JxMapping *mount = jx_path_map_find(reader->readable, real);
    errno = EACCES;
    if (!mount || !mount->outside)
        return false;
    JxFileAt file = jx_file_reader_locate(reader, real);
    if (!jx_stat_at(file, status))
        return false;
    /* In a volume, the job may have made files that only its own user can read. */
    int needed = S_ISDIR(status->st_mode) ? R_OK | X_OK : R_OK;
    return !reader->files->operations.get || status->st_uid == geteuid() ||
           S_ISLNK(status->st_mode) || faccessat(file.folder, file.name, needed, 0) == 0;
}

bool jx_file_reader_stat(JxFileReader *reader, const char *real, struct stat *status,
                         GError **error)
{
    bool found = stat_readable(reader, real, status);
    if (!found && errno == EACCES && reader->files->operations.get) {
        if (!copy_here(reader, real, error))
            return false;
        found = stat_readable(reader, real, status);
    }
    if (!found)
        status->st_mode = 0;
    return found || errno == ENOENT || errno == ENOTDIR ||
           jx_fail(error, JX_ERROR_FAILED, "cannot read %s: %s", real, g_strerror(errno));
}

char *jx_file_reader_follow(JxFileReader *reader, const char *path, GError **error)
{
    /* A copy may turn out to be a link to another place that this machine does not see. */
    for (;;) {
        g_autofree char *real = jx_file_reader_resolve(reader, path, error);
        struct stat status;
        size_t copies = reader->readable->count;
        if (!real || !jx_file_reader_stat(reader, real, &status, error))
            return NULL;
        if (!S_ISLNK(status.st_mode))
            return g_steal_pointer(&real);
        if (copies == reader->readable->count) {
            jx_fail(error, JX_ERROR_FAILED, "%s changed while it was read", path);
            return NULL;
        }
    }
}

bool jx_file_reader_has(JxFileReader *reader, const char *real, bool *found, GError **error)
{
    *found = !real[1] || stat_readable(reader, real, &(struct stat){0});
    return *found || errno != EACCES ||
           reader->files->operations.has(reader->files->data, real, found, error);
}
