#include "workflow/steps/work_folder.h"

#include "base/files.h"
#include "base/scratch.h"
#include "base/tree.h"
#include "workflow/builtin/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SPARE_COUNT = 16, /* a step needs six files */
    SPARE_SIZE = 32 * 1024,
};

static const int FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

int jx_work_folder_open(const JxWorkFolder *folder, const char *path, GError **error)
{
    int fd = jx_open_below(folder->root_fd, jx_path_below(path, folder->root), O_RDONLY,
                           folder->is_shared ? 0777 : 0755);
    if (fd < 0)
        jx_fail_errno(error, "cannot open the folder %s", path);
    return fd;
}

/* -1 with errno set if it fails. */
static int create_file(int path, const char *name)
{
    int fd = openat(path, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0 && fchmod(fd, 0666) != 0)
        jx_close(&fd);
    return fd;
}

/* On a disk that is nearly full already, the job starts with fewer. */
static bool make_spares(const JxWorkFolder *folder, GError **error)
{
    JX_AUTO_FD int path = jx_work_folder_open(folder, folder->spares, error);
    for (int i = 0; path >= 0 && i < SPARE_COUNT; i++) {
        JX_AUTO_FD int fd = create_file(path, (char[]){(char)('a' + i), 0});
        if (fd < 0 || posix_fallocate(fd, 0, SPARE_SIZE) != 0)
            break;
    }
    return path >= 0;
}

/* Moves a spare file to this name, and opens it; -1 if none is left. To remove one would not do:
 * another process, or the part of the disk that is kept for root, could take its space. */
static int take_spare(const JxWorkFolder *folder, int path, const char *name)
{
    JX_AUTO_FD int spares = jx_work_folder_open(folder, folder->spares, NULL);
    for (int i = 0; spares >= 0 && i < SPARE_COUNT; i++) {
        if (renameat(spares, (char[]){(char)('a' + i), 0}, path, name) == 0)
            return openat(path, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    }
    return -1;
}

bool jx_work_folder_write(const JxWorkFolder *folder, int path, const char *name, const char *text,
                          GError **error)
{
    size_t length = strlen(text);
    JX_AUTO_FD int fd = create_file(path, name);
    if (fd >= 0 && jx_write_all(fd, text, length, name, NULL))
        return true;
    /* A spare that is too small gives its space to the next, which replaces it. */
    int cause = errno;
    while (cause == ENOSPC || cause == EDQUOT) {
        jx_close(&fd);
        fd = take_spare(folder, path, name);
        if (fd < 0)
            break;
        if (jx_write_all(fd, text, length, name, NULL) && ftruncate(fd, (off_t)length) == 0)
            return true;
        cause = errno;
    }
    errno = cause;
    return jx_fail_errno(error, "cannot write the file %s", name);
}

static bool make_folder(const JxWorkFolder *folder, const char *path, GError **error)
{
    JX_AUTO_FD int fd = jx_work_folder_open(folder, path, error);
    return fd >= 0;
}

static bool write_file(const JxWorkFolder *folder, const char *path, const char *name,
                       const char *text, GError **error)
{
    JX_AUTO_FD int fd = jx_work_folder_open(folder, path, error);
    return fd >= 0 && jx_work_folder_write(folder, fd, name, text, error);
}

/* The last part of OWNER/REPO, if it can name a folder. */
static const char *repository_name(const json_t *github)
{
    const char *repository = jx_json_string(github, "repository");
    const char *slash = repository ? strrchr(repository, '/') : NULL;
    return slash && slash[1 + strspn(slash + 1, ".")] ? slash + 1 : "workspace";
}

static void lay_out(JxWorkFolder *folder, const char *name)
{
    const char *root = folder->root;
    folder->work = g_build_filename(root, name, name, NULL);
    folder->temp = g_build_filename(root, "_temp", NULL);
    folder->command_files = g_build_filename(folder->temp, "_runner_file_commands", NULL);
    folder->home = g_build_filename(root, "_github_home", NULL);
    folder->event_folder = g_build_filename(root, "_github_workflow", NULL);
    folder->event = g_build_filename(folder->event_folder, "event.json", NULL);
    folder->programs = g_build_filename(root, "_programs", NULL);
    folder->spares = g_build_filename(root, "_spare_files", NULL);
}

static bool fill(JxWorkFolder *folder, const json_t *event, GError **error)
{
    folder->root_fd = open(folder->root, FOLDER_FLAGS);
    if (folder->root_fd < 0)
        return jx_fail_errno(error, "cannot open the folder %s", folder->root);
    g_autofree char *payload = event ? jx_json_dump(event, JSON_INDENT(2)) : g_strdup("{}");
    return make_folder(folder, folder->work, error) &&
           make_folder(folder, folder->command_files, error) &&
           write_file(folder, folder->event_folder, "event.json", payload, error) &&
           make_spares(folder, error);
}

JxWorkFolder *jx_work_folder_new(const json_t *github, bool on_host, GError **error)
{
    g_autoptr(JxWorkFolder) folder = g_new0(JxWorkFolder, 1);
    folder->root_fd = folder->numbered.lock = -1;
    folder->tools = jx_lasting_folder("tools", error);
    folder->scratch = folder->tools ? jx_scratch_folder("job", error) : NULL;
    if (!folder->scratch)
        return NULL;
    const char *name = repository_name(github);
    if (on_host) {
        /* Each repository has numbers of its own, so that another's run does not change the path.
         */
        g_autofree char *prefix = g_strdup_printf("host-job-%s", name);
        folder->numbered = jx_numbered_folder_take(folder->scratch, prefix);
    }
    folder->root = folder->numbered.path ? folder->numbered.path : folder->scratch;
    lay_out(folder, name);
    if (fill(folder, json_object_get(github, "event"), error))
        return g_steal_pointer(&folder);
    jx_remove_tree(folder->root, NULL);
    return NULL;
}

void jx_work_folder_free(JxWorkFolder *folder)
{
    if (!folder)
        return;
    jx_close(&folder->root_fd);
    jx_numbered_folder_leave(&folder->numbered);
    g_free(folder->scratch);
    g_free(folder->work);
    g_free(folder->temp);
    g_free(folder->command_files);
    g_free(folder->home);
    g_free(folder->event_folder);
    g_free(folder->event);
    g_free(folder->tools);
    g_free(folder->programs);
    g_free(folder->spares);
    g_free(folder);
}

bool jx_work_folder_share(JxWorkFolder *folder, GError **error)
{
    if (folder->is_shared)
        return true;
    folder->is_shared = true;
    /* The checkout is ours, and git refuses a repository that another user owns. */
    if (!write_file(folder, folder->home, ".gitconfig", "[safe]\n\tdirectory = *\n", error))
        return false;
    /* The private folder above the root keeps this machine's other users out. */
    const char *folders[] = {folder->work, folder->temp, folder->command_files, folder->spares};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        JX_AUTO_FD int fd = jx_work_folder_open(folder, folders[i], error);
        if (fd < 0)
            return false;
        if (fchmod(fd, 0777) != 0)
            return jx_fail_errno(error, "cannot open %s to the container's user", folders[i]);
    }
    return true;
}

static void open_to_all(const char *path, int levels)
{
    JX_AUTO_FD int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    fchmod(folder, 0777);
    g_autofree char *pinned = g_strdup_printf("/proc/self/fd/%d", folder);
    g_autoptr(GDir) listing = levels && folder >= 0 ? g_dir_open(pinned, 0, NULL) : NULL;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *inner = g_build_filename(pinned, name, NULL);
        open_to_all(inner, levels - 1);
    }
}

/* The cache is laid out as TOOL/VERSION/ARCHITECTURE. The private folder above it keeps this
 * machine's other users out. */
void jx_work_folder_share_tools(const JxWorkFolder *folder)
{
    open_to_all(folder->tools, 2);
}

bool jx_work_folder_confine(const JxWorkFolder *folder, const char *path, GError **error)
{
    g_autofree char *root = realpath(folder->root, NULL);
    g_autofree char *real = realpath(path, NULL);
    return !real || (root && jx_path_within(real, root)) ||
           jx_fail(error, JX_ERROR_DENIED, "%s leads out of the job's folder", path);
}
