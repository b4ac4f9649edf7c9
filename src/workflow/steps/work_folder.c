#include "workflow/steps/work_folder.h"

#include "base/files.h"
#include "base/scratch.h"
#include "base/text.h"
#include "session/small_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SPARE_COUNT = 32, /* a step needs eight files */
    SPARE_SIZE = 16 * 1024,
};

#define SPARES "_spare_files"

/* Paths */

static void lay_out(JxJobPaths *paths, const char *root, const char *name, const char *tools)
{
    *paths = (JxJobPaths){
        .root = g_strdup(root),
        .workspace = g_build_filename(root, name, name, NULL),
        .temp = g_build_filename(root, "_temp", NULL),
        .command_files = g_build_filename(root, "_temp/_runner_file_commands", NULL),
        .actions = g_build_filename(root, "_actions", NULL),
        .home = g_build_filename(root, "_github_home", NULL),
        .event = g_build_filename(root, "_github_workflow/event.json", NULL),
        .tools = g_strdup(tools),
        .programs = g_build_filename(root, "_programs", NULL),
    };
}

#define EACH_PATH(paths)                                                                       \
    {                                                                                          \
        &(paths).root, &(paths).workspace, &(paths).temp, &(paths).command_files,              \
            &(paths).actions, &(paths).home, &(paths).event, &(paths).tools, &(paths).programs \
    }

char *jx_work_folder_inside(const JxWorkFolder *folder, const char *text)
{
    char *inside = jx_path_map_inside(folder->mounts, text);
    return inside ? inside : g_strdup(text);
}

char *jx_work_folder_outside(const JxWorkFolder *folder, const char *text)
{
    char *outside = jx_path_map_outside(folder->mounts, text);
    return outside ? outside : g_strdup(text);
}

json_t *jx_work_folder_for_context(const JxWorkFolder *folder, const char *path)
{
    g_autofree char *alias = folder->has_alias ? jx_work_folder_outside(folder, path) : NULL;
    return jx_json_text(alias ? alias : path);
}

char *jx_work_folder_without_alias(const JxWorkFolder *folder, const char *text)
{
    GString *copy = g_string_new(text);
    if (folder->has_alias)
        g_string_replace(copy, folder->here.root, folder->paths.root, 0);
    return g_string_free(copy, FALSE);
}

/* Writing */

static int open_relative(const JxWorkFolder *folder, const char *relative, GError **error)
{
    int fd = jx_open_below(folder->root_fd, relative, O_RDONLY, folder->is_shared ? 0777 : 0755);
    if (fd < 0)
        jx_fail_errno(error, "cannot open the folder %s/%s", folder->here.root, relative);
    return fd;
}

/* `path` is this machine's, or the steps'. */
static int open_folder(const JxWorkFolder *folder, const char *path, GError **error)
{
    bool is_ours = jx_path_within(path, folder->here.root);
    g_autofree char *here = is_ours ? g_strdup(path) : jx_work_folder_outside(folder, path);
    return open_relative(folder, jx_path_below(here, folder->here.root), error);
}

static int open_parent(const JxWorkFolder *folder, const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    return open_folder(folder, parent, error);
}

char *jx_work_folder_make(const JxWorkFolder *folder, const char *path, GError **error)
{
    JX_AUTO_FD int fd = open_folder(folder, path, error);
    return fd >= 0 ? jx_work_folder_outside(folder, path) : NULL;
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
    JX_AUTO_FD int path = open_relative(folder, SPARES, error);
    for (int i = 0; path >= 0 && i < SPARE_COUNT; i++) {
        JX_AUTO_FD int fd = create_file(path, (char[]){(char)('A' + i), 0});
        if (fd < 0 || posix_fallocate(fd, 0, SPARE_SIZE) != 0)
            break;
    }
    return path >= 0;
}

/* Moves a spare file to this name, and opens it; -1 if none is left. To remove one would not do:
 * another process, or the part of the disk that is kept for root, could take its space. */
static int take_spare(const JxWorkFolder *folder, int path, const char *name)
{
    JX_AUTO_FD int spares = open_relative(folder, SPARES, NULL);
    for (int i = 0; spares >= 0 && i < SPARE_COUNT; i++) {
        if (renameat(spares, (char[]){(char)('A' + i), 0}, path, name) == 0)
            return openat(path, name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    }
    return -1;
}

bool jx_work_folder_put(const JxWorkFolder *folder, const char *path, const char *text,
                        GError **error)
{
    const char *name = strrchr(path, '/') + 1;
    size_t length = strlen(text);
    if (folder->pod)
        jx_session_put_file(folder->pod->session, path, text);
    JX_AUTO_FD int parent = open_parent(folder, path, error);
    if (parent < 0)
        return false;
    JX_AUTO_FD int fd = create_file(parent, name);
    if (fd >= 0 && jx_write_all(fd, text, length, name, NULL))
        return true;
    /* A spare that is too small gives its space to the next, which replaces it. */
    int cause = errno;
    while (cause == ENOSPC || cause == EDQUOT) {
        jx_close(&fd);
        fd = take_spare(folder, parent, name);
        if (fd < 0)
            break;
        if (jx_write_all(fd, text, length, name, NULL) && ftruncate(fd, (off_t)length) == 0)
            return true;
        cause = errno;
    }
    errno = cause;
    return jx_fail_errno(error, "cannot write the file %s", name);
}

/* Reading */

typedef struct {
    const JxWorkFolder *folder;
    char **paths;
    JxDone done;
    void *data;
} Bringing;

static bool fill_file(const JxWorkFolder *folder, const char *path, const GString *content,
                      GError **error)
{
    JX_AUTO_FD int parent = open_parent(folder, path, error);
    JX_AUTO_FD int fd = jx_open_at((JxFileAt){parent, strrchr(path, '/') + 1}, O_WRONLY);
    return parent >= 0 && jx_write_all(fd, content->str, content->len, path, error);
}

static void on_brought(const GPtrArray *contents, void *data)
{
    g_autofree Bringing *bringing = data;
    g_auto(GStrv) paths = bringing->paths;
    g_autoptr(GError) error = NULL;
    if (!contents)
        jx_fail(&error, JX_ERROR_UNREACHABLE, "the job's pod is lost");
    for (guint i = 0; contents && !error && i < contents->len; i++) {
        if (((GString *)contents->pdata[i])->len)
            fill_file(bringing->folder, paths[i], contents->pdata[i], &error);
    }
    bringing->done(error, bringing->data);
}

void jx_work_folder_bring(const JxWorkFolder *folder, const char *const *paths, int max_mib,
                          JxDone done, void *data)
{
    Bringing bringing = {folder, g_strdupv((char **)paths), done, data};
    jx_session_take_files(folder->pod->session, paths, (uint32_t)max_mib * 1024 * 1024, on_brought,
                          g_memdup2(&bringing, sizeof bringing));
}

static char *read_plain_file(int parent, const char *name, int max_mib, GError **error)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        (S_ISREG(status.st_mode) && status.st_size == 0))
        return NULL;
    if (!S_ISREG(status.st_mode)) {
        jx_fail(error, JX_ERROR_INVALID, "it is no longer a plain file");
        return NULL;
    }
    if (status.st_size > (off_t)max_mib * 1024 * 1024) {
        jx_fail(error, JX_ERROR_INVALID, "it is larger than %d MiB", max_mib);
        return NULL;
    }
    JX_AUTO_FD int fd = jx_open_at((JxFileAt){parent, name}, O_RDONLY);
    g_autofree char *bytes = g_malloc0(status.st_size + 1);
    ssize_t count = fd < 0 ? -1 : read(fd, bytes, status.st_size);
    if (count < 0) {
        jx_fail_errno(error, "cannot read it");
        return NULL;
    }
    ssize_t mark = g_str_has_prefix(bytes, "\xef\xbb\xbf") ? 3 : 0;
    return g_utf8_make_valid(bytes + mark, count - mark);
}

char *jx_work_folder_take(const JxWorkFolder *folder, const char *path, int max_mib, GError **error)
{
    const char *name = strrchr(path, '/') + 1;
    JX_AUTO_FD int parent = open_parent(folder, path, error);
    if (parent < 0)
        return NULL;
    char *text = read_plain_file(parent, name, max_mib, error);
    unlinkat(parent, name, 0);
    return text;
}

/* It knows only the mounts, so it never waits for the engine. */
static JxFileReader *open_reader(const JxWorkFolder *folder)
{
    JxPathMap *shared = jx_path_map_new();
    jx_path_map_add_all(shared, folder->mounts);
    if (!folder->mounts || folder->has_alias) {
        const char *top = folder->mounts ? folder->here.root : "/";
        jx_path_map_add(shared, top, top);
    }
    g_autoptr(JxFiles) files = jx_files_new(&(JxFiles){shared});
    JxFileReader *reader = jx_file_reader_new(files, folder->paths.workspace, folder->paths.home);
    jx_file_reader_open(reader, NULL);
    return reader;
}

static char *resolve(JxFileReader *reader, const char *path, GError **error)
{
    g_autofree char *real = jx_file_reader_resolve(reader, path, error);
    if (real && !jx_path_map_find(reader->files->shared, real)) {
        jx_fail(error, JX_ERROR_DENIED, "%s leads out of the job's folder", path);
        return NULL;
    }
    return g_steal_pointer(&real);
}

char *jx_work_folder_read(const JxWorkFolder *folder, const char *path, size_t limit,
                          GError **error)
{
    g_autoptr(JxFileReader) reader = open_reader(folder);
    g_autofree char *real = resolve(reader, path, error);
    if (!real)
        return NULL;
    JxFileAt file = jx_file_reader_locate(reader, real);
    struct stat status;
    if (!jx_stat_at(file, &status) || !S_ISREG(status.st_mode)) {
        jx_fail(error, JX_ERROR_NOT_FOUND, "there is no file %s", path);
        return NULL;
    }
    JX_AUTO_FD int fd = jx_open_at(file, O_RDONLY);
    if (fd < 0)
        jx_fail(error, JX_ERROR_FAILED, "cannot read %s: %s", path, g_strerror(errno));
    return fd < 0 ? NULL : jx_read_text_fd(fd, path, limit, error);
}

char *jx_work_folder_locate(const JxWorkFolder *folder, const char *path, GError **error)
{
    g_autoptr(JxFileReader) reader = open_reader(folder);
    g_autofree char *real = resolve(reader, path, error);
    return real ? jx_work_folder_outside(folder, real) : NULL;
}

/* Its life */

/* The last part of OWNER/REPO, if it can name a folder. */
static const char *repository_name(const json_t *github)
{
    const char *repository = jx_json_string(github, "repository");
    const char *slash = repository ? strrchr(repository, '/') : NULL;
    return slash && slash[1 + strspn(slash + 1, ".")] ? slash + 1 : "workspace";
}

static bool fill(JxWorkFolder *folder, const json_t *event, GError **error)
{
    folder->root_fd = open(folder->here.root, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder->root_fd < 0)
        return jx_fail_errno(error, "cannot open the folder %s", folder->here.root);
    g_autofree char *payload = event ? jx_json_dump(event, JSON_INDENT(2)) : g_strdup("{}");
    JX_AUTO_FD int workspace = open_folder(folder, folder->here.workspace, error);
    return workspace >= 0 && jx_work_folder_put(folder, folder->here.event, payload, error) &&
           make_spares(folder, error);
}

JxWorkFolder *jx_work_folder_new(const json_t *github, bool on_host, GError **error)
{
    g_autoptr(JxWorkFolder) folder = g_new0(JxWorkFolder, 1);
    folder->root_fd = folder->numbered.lock = -1;
    g_autofree char *tools = jx_cache_folder("tools", error);
    folder->scratch = tools ? jx_scratch_folder("job", error) : NULL;
    if (!folder->scratch)
        return NULL;
    const char *name = repository_name(github);
    /* Each repository has its own numbers, so that another's run does not change the path. */
    g_autofree char *prefix = g_strdup_printf("host-job-%s", name);
    if (on_host)
        folder->numbered = jx_numbered_folder_take(folder->scratch, prefix);
    const char *root = folder->numbered.path ? folder->numbered.path : folder->scratch;
    lay_out(&folder->here, root, name, tools);
    lay_out(&folder->paths, root, name, tools);
    g_free(folder->paths.home);
    folder->paths.home = g_strdup(g_get_home_dir());
    if (fill(folder, json_object_get(github, "event"), error))
        return g_steal_pointer(&folder);
    jx_remove_tree(root, NULL);
    return NULL;
}

void jx_work_folder_free(JxWorkFolder *folder)
{
    if (!folder)
        return;
    jx_close(&folder->root_fd);
    jx_numbered_folder_leave(&folder->numbered);
    char **here[] = EACH_PATH(folder->here), **paths[] = EACH_PATH(folder->paths);
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_free(*here[i]);
        g_free(*paths[i]);
    }
    g_clear_pointer(&folder->mounts, jx_path_map_free);
    jx_files_unref(folder->files);
    g_free(folder->scratch);
    g_free(folder);
}

bool jx_work_folder_link_docker(const JxWorkFolder *folder, const char *program, GError **error)
{
    JX_AUTO_FD int programs = open_folder(folder, folder->here.programs, error);
    return programs >= 0 && (!program || symlinkat(program, programs, "docker") == 0 ||
                             jx_fail_errno(error, "cannot make the docker link"));
}

/* Lets a container work here, whichever user it runs as. */
static bool share(JxWorkFolder *folder, GError **error)
{
    if (folder->is_shared)
        return true;
    folder->is_shared = true;
    /* The checkout is ours, and git refuses a repository that another user owns. */
    const JxJobPaths *here = &folder->here;
    g_autofree char *git_config = g_build_filename(here->home, ".gitconfig", NULL);
    if (!jx_work_folder_put(folder, git_config, "[safe]\n\tdirectory = *\n", error))
        return false;
    /* The private folder above the root keeps this machine's other users out. */
    g_autofree char *spares = g_build_filename(here->root, SPARES, NULL);
    const char *folders[] = {here->workspace, here->temp, here->command_files, spares};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        JX_AUTO_FD int fd = open_folder(folder, folders[i], error);
        if (fd < 0)
            return false;
        if (fchmod(fd, 0777) != 0)
            return jx_fail_errno(error, "cannot open %s to the container's user", folders[i]);
    }
    return true;
}

static JxPathMap *common_mounts(const JxWorkFolder *folder)
{
    g_autofree char *event_folder = g_path_get_dirname(folder->here.event);
    JxPathMap *mounts = jx_path_map_new();
    jx_path_map_add(mounts, "/__w", folder->here.root);
    jx_path_map_add(mounts, "/github/home", folder->here.home);
    jx_path_map_add(mounts, "/github/workflow", event_folder);
    return mounts;
}

bool jx_work_folder_mount(JxWorkFolder *folder, bool with_alias, GError **error)
{
    folder->has_alias = with_alias;
    folder->mounts = common_mounts(folder);
    jx_path_map_add(folder->mounts, "/__t", folder->here.tools);
    char **here[] = EACH_PATH(folder->here), **paths[] = EACH_PATH(folder->paths);
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_free(*paths[i]);
        *paths[i] = jx_work_folder_inside(folder, *here[i]);
    }
    return share(folder, error);
}

JxPathMap *jx_work_folder_action_mounts(JxWorkFolder *folder, GError **error)
{
    g_autoptr(JxPathMap) mounts = common_mounts(folder);
    jx_path_map_add(mounts, JX_ACTION_WORKSPACE, folder->here.workspace);
    jx_path_map_add(mounts, "/github/runner_temp", folder->here.temp);
    jx_path_map_add(mounts, "/github/file_commands", folder->here.command_files);
    if (!share(folder, error))
        return NULL;
    /* The engine would follow a link that an earlier container has put in a folder's place. */
    for (size_t i = 1; i < mounts->count; i++) {
        JX_AUTO_FD int fd = open_folder(folder, mounts->mounts[i].outside, error);
        if (fd < 0)
            return NULL;
    }
    return g_steal_pointer(&mounts);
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

void jx_work_folder_attach(JxWorkFolder *folder, const JxSandbox *sandbox)
{
    folder->files = folder->mounts ? jx_sandbox_files(sandbox, folder->mounts) : jx_files_on_host();
    folder->pod = sandbox->request.target == JX_TARGET_KUBE ? sandbox : NULL;
    /* The tool cache is laid out as TOOL/VERSION/ARCHITECTURE, and any user of a container may add
     * to it. The private folder above it keeps this machine's other users out. */
    if (folder->mounts && !jx_session_hello(sandbox->session)->can_write)
        open_to_all(folder->here.tools, 2);
}
