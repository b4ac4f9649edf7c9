#include "workflow/steps/workspace.h"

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

int jx_workspace_open(const JxWorkspace *workspace, const char *folder, GError **error)
{
    int fd = jx_open_below(workspace->root_fd, jx_path_below(folder, workspace->root), O_RDONLY,
                           workspace->is_shared ? 0777 : 0755);
    if (fd < 0)
        jx_fail_errno(error, "cannot open the folder %s", folder);
    return fd;
}

/* -1 with errno set if it fails. */
static int create_file(int folder, const char *name)
{
    int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0 && fchmod(fd, 0666) != 0)
        jx_close(&fd);
    return fd;
}

/* On a disk that is nearly full already, the job starts with fewer. */
static bool make_spares(const JxWorkspace *workspace, GError **error)
{
    JX_AUTO_FD int folder = jx_workspace_open(workspace, workspace->spares, error);
    for (int i = 0; folder >= 0 && i < SPARE_COUNT; i++) {
        JX_AUTO_FD int fd = create_file(folder, (char[]){(char)('a' + i), 0});
        if (fd < 0 || posix_fallocate(fd, 0, SPARE_SIZE) != 0)
            break;
    }
    return folder >= 0;
}

/* Moves a spare file to this name, and opens it; -1 if none is left. To remove one would not do:
 * another process, or the part of the disk that is kept for root, could take its space. */
static int take_spare(const JxWorkspace *workspace, int folder, const char *name)
{
    JX_AUTO_FD int spares = jx_workspace_open(workspace, workspace->spares, NULL);
    for (int i = 0; spares >= 0 && i < SPARE_COUNT; i++) {
        if (renameat(spares, (char[]){(char)('a' + i), 0}, folder, name) == 0)
            return openat(folder, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    }
    return -1;
}

bool jx_workspace_write(const JxWorkspace *workspace, int folder, const char *name,
                        const char *text, GError **error)
{
    size_t length = strlen(text);
    JX_AUTO_FD int fd = create_file(folder, name);
    if (fd >= 0 && jx_write_all(fd, text, length, name, NULL))
        return true;
    /* A spare that is too small gives its space to the next, which replaces it. */
    int cause = errno;
    while (cause == ENOSPC || cause == EDQUOT) {
        jx_close(&fd);
        fd = take_spare(workspace, folder, name);
        if (fd < 0)
            break;
        if (jx_write_all(fd, text, length, name, NULL) && ftruncate(fd, (off_t)length) == 0)
            return true;
        cause = errno;
    }
    errno = cause;
    return jx_fail_errno(error, "cannot write the file %s", name);
}

static bool make_folder(const JxWorkspace *workspace, const char *folder, GError **error)
{
    JX_AUTO_FD int fd = jx_workspace_open(workspace, folder, error);
    return fd >= 0;
}

static bool write_file(const JxWorkspace *workspace, const char *folder, const char *name,
                       const char *text, GError **error)
{
    JX_AUTO_FD int fd = jx_workspace_open(workspace, folder, error);
    return fd >= 0 && jx_workspace_write(workspace, fd, name, text, error);
}

/* The last part of OWNER/REPO, if it can name a folder. */
static const char *repository_name(const json_t *github)
{
    const char *repository = jx_json_string(github, "repository");
    const char *slash = repository ? strrchr(repository, '/') : NULL;
    return slash && slash[1 + strspn(slash + 1, ".")] ? slash + 1 : "workspace";
}

static void lay_out(JxWorkspace *workspace, const char *name)
{
    const char *root = workspace->root;
    workspace->work = g_build_filename(root, name, name, NULL);
    workspace->temp = g_build_filename(root, "_temp", NULL);
    workspace->command_files = g_build_filename(workspace->temp, "_runner_file_commands", NULL);
    workspace->home = g_build_filename(root, "_github_home", NULL);
    workspace->event_folder = g_build_filename(root, "_github_workflow", NULL);
    workspace->event = g_build_filename(workspace->event_folder, "event.json", NULL);
    workspace->programs = g_build_filename(root, "_programs", NULL);
    workspace->spares = g_build_filename(root, "_spare_files", NULL);
}

static bool fill(JxWorkspace *workspace, const json_t *event, GError **error)
{
    workspace->root_fd = open(workspace->root, FOLDER_FLAGS);
    if (workspace->root_fd < 0)
        return jx_fail_errno(error, "cannot open the folder %s", workspace->root);
    g_autofree char *payload = event ? jx_json_dump(event, JSON_INDENT(2)) : g_strdup("{}");
    return make_folder(workspace, workspace->work, error) &&
           make_folder(workspace, workspace->command_files, error) &&
           write_file(workspace, workspace->event_folder, "event.json", payload, error) &&
           make_spares(workspace, error);
}

JxWorkspace *jx_workspace_new(const json_t *github, bool on_host, GError **error)
{
    g_autoptr(JxWorkspace) workspace = g_new0(JxWorkspace, 1);
    workspace->root_fd = workspace->numbered.lock = -1;
    workspace->tools = jx_lasting_folder("tools", error);
    workspace->scratch = workspace->tools ? jx_scratch_folder("job", error) : NULL;
    if (!workspace->scratch)
        return NULL;
    const char *name = repository_name(github);
    if (on_host) {
        /* Each repository has numbers of its own, so that another's run does not change the path.
         */
        g_autofree char *prefix = g_strdup_printf("host-job-%s", name);
        workspace->numbered = jx_numbered_folder_take(workspace->scratch, prefix);
    }
    workspace->root = workspace->numbered.path ? workspace->numbered.path : workspace->scratch;
    lay_out(workspace, name);
    if (fill(workspace, json_object_get(github, "event"), error))
        return g_steal_pointer(&workspace);
    jx_remove_tree(workspace->root, NULL);
    return NULL;
}

void jx_workspace_free(JxWorkspace *workspace)
{
    if (!workspace)
        return;
    jx_close(&workspace->root_fd);
    jx_numbered_folder_leave(&workspace->numbered);
    g_free(workspace->scratch);
    g_free(workspace->work);
    g_free(workspace->temp);
    g_free(workspace->command_files);
    g_free(workspace->home);
    g_free(workspace->event_folder);
    g_free(workspace->event);
    g_free(workspace->tools);
    g_free(workspace->programs);
    g_free(workspace->spares);
    g_free(workspace);
}

bool jx_workspace_share(JxWorkspace *workspace, GError **error)
{
    if (workspace->is_shared)
        return true;
    workspace->is_shared = true;
    /* The checkout is ours, and git refuses a repository that another user owns. */
    if (!write_file(workspace, workspace->home, ".gitconfig", "[safe]\n\tdirectory = *\n", error))
        return false;
    /* The private folder above the root keeps this machine's other users out. */
    const char *folders[] = {workspace->work, workspace->temp, workspace->command_files,
                             workspace->spares};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        JX_AUTO_FD int fd = jx_workspace_open(workspace, folders[i], error);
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
void jx_workspace_share_tools(const JxWorkspace *workspace)
{
    open_to_all(workspace->tools, 2);
}

bool jx_workspace_confine(const JxWorkspace *workspace, const char *path, GError **error)
{
    g_autofree char *root = realpath(workspace->root, NULL);
    g_autofree char *real = realpath(path, NULL);
    return !real || (root && jx_path_within(real, root)) ||
           jx_fail(error, JX_ERROR_DENIED, "%s leads out of the job's folder", path);
}
