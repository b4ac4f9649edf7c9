#include "workflow/builtin/move_checkout.h"

#include "base/files.h"
#include "base/git.h"
#include "base/text.h"
#include "base/tree.h"
#include "base/worker.h"
#include "workflow/builtin/file_writer.h"
#include "workflow/builtin/hash_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define EARLIER ".git/earlier"

enum {
    MAX_REFS_BYTES = 64 << 20
};

/* As any mount does, a volume below the target hides what the repository has at its place. */
static void drop_hidden_files(const JxFileReader *reader, const char *checkout, const char *target)
{
    for (size_t i = 0; i < reader->volumes->count; i++) {
        const char *volume = reader->volumes->mounts[i].inside;
        if (!jx_path_within(volume, target) || g_str_equal(volume, target))
            continue;
        g_auto(JxLocator) locator = {0};
        JxFileAt hidden =
            jx_locate(&locator, checkout, jx_path_below(volume, target), JX_DO_NOT_MAKE);
        if (jx_stat_at(hidden, &(struct stat){0})) {
            jx_worker_log("The volume at %s hides what the repository has there", volume);
            jx_discard_at(hidden.folder, hidden.name);
        }
    }
}

static char *read_in_git(JxFileReader *reader, const char *git, const char *name)
{
    g_autofree char *path = g_build_filename(git, name, NULL);
    g_autofree char *real = jx_file_reader_follow(reader, path, NULL);
    JX_AUTO_FD int fd = real ? jx_open_at(jx_file_reader_locate(reader, real), O_RDONLY) : -1;
    char *text = fd < 0 ? NULL : jx_read_text_fd(fd, path, MAX_REFS_BYTES, NULL);
    return text ? text : g_strdup("");
}

/* The files are read here, since git must not run in a repository that a job has touched. */
static bool is_at_commit(JxFileReader *reader, const char *git, const char *commit)
{
    g_autofree char *head = g_strchomp(read_in_git(reader, git, "HEAD"));
    if (!g_str_has_prefix(head, "ref: "))
        return *commit && g_str_equal(head, commit);
    const char *ref = head + strlen("ref: ");
    g_autofree char *loose = g_strchomp(read_in_git(reader, git, ref));
    g_autofree char *packed = read_in_git(reader, git, "packed-refs");
    g_autofree char *line = g_strconcat(commit, " ", ref, "\n", NULL);
    return *commit && (*loose ? g_str_equal(loose, commit) : strstr(packed, line) != NULL);
}

/* What tells two files, or two links, apart. NULL if it cannot be read. */
static char *content_of(JxFileAt file, const struct stat *status)
{
    char target[PATH_MAX + 1] = "";
    if (S_ISLNK(status->st_mode))
        return readlinkat(file.folder, file.name, target, PATH_MAX) > 0 ? g_strdup(target) : NULL;
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    return jx_digest_file(sum, file, "", NULL) ? g_strdup(g_checksum_get_string(sum)) : NULL;
}

typedef struct {
    JxFileReader *reader;
    const char *commit, *target;
    GHashTable *present; /* the set of the checkout's paths that the volume has already */
} Comparison;

static bool compare_entry(JxWalkEntry *entry, void *data, GError **error)
{
    const Comparison *comparison = data;
    JxFileReader *reader = comparison->reader;
    g_autofree char *real = g_build_filename(comparison->target, entry->relative, NULL);
    struct stat there;
    if (!jx_file_reader_stat(reader, real, &there, error))
        return false;
    bool is_git = g_str_has_suffix(real, "/.git");
    entry->skip = !there.st_mode || is_git;
    if (!there.st_mode || (!is_git && S_ISDIR(there.st_mode) && S_ISDIR(entry->status.st_mode)))
        return true;

    bool is_same = false;
    if (is_git) {
        is_same = !g_str_equal(entry->relative, ".git") /* a submodule's */ ||
                  is_at_commit(reader, real, comparison->commit);
    } else if ((there.st_mode & S_IFMT) == (entry->status.st_mode & S_IFMT)) {
        g_autofree char *ours = content_of(entry->at, &entry->status);
        g_autofree char *theirs = content_of(jx_file_reader_locate(reader, real), &there);
        is_same = ours && g_strcmp0(ours, theirs) == 0;
    }
    g_hash_table_add(comparison->present, g_strdup(entry->relative));
    return is_same || jx_fail(error, JX_ERROR_CONFLICT,
                              "the checkout would replace %s, which is in a volume; remove it "
                              "first, or mount the volume at a folder below the checkout",
                              real);
}

static bool add_to_volume(JxFileReader *reader, const char *checkout, const char *commit,
                          const char *target, GError **error)
{
    g_autoptr(GHashTable) present = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(JxFileWriter) writer = jx_file_writer_new(reader, JX_COPY_FILES);
    return jx_walk((JxFileAt){AT_FDCWD, checkout}, target, compare_entry,
                   &(Comparison){reader, commit, target, present}, error) &&
           jx_file_writer_add(writer, checkout, target, present, error) &&
           jx_file_writer_commit(writer, error);
}

/* Copies a file of the job's .git into the checkout's, under the name "earlier". */
static bool borrow(JxFileReader *reader, const char *target, const char *name, const char *checkout)
{
    g_autofree char *path = g_build_filename(target, ".git", name, NULL);
    g_autofree char *real = jx_file_reader_follow(reader, path, NULL);
    g_auto(JxCopy) copy = {JX_COPY_CONTENT};
    return real &&
           jx_copy_one(&copy, jx_file_reader_locate(reader, real), checkout, EARLIER, path, NULL) &&
           copy.files == 1;
}

/* The paths in the index of the repository at `target`, with NULs between them. NULL if there is
 * none, or it has another origin. git reads copies of two of its files, and obeys neither. */
static GString *list_tracked(JxFileReader *reader, const char *checkout, const char *target)
{
    g_autofree char *copy = g_build_filename(checkout, EARLIER, NULL);
    g_autofree char *origin = jx_git_line(checkout, JX_GIT("config", "remote.origin.url"));
    g_autofree char *earlier_origin =
        borrow(reader, target, "config", checkout)
            ? jx_git_line(checkout, JX_GIT("config", "--file", copy, "remote.origin.url"))
            : NULL;
    GString *names = NULL;
    if (origin && g_strcmp0(origin, earlier_origin) == 0) {
        g_autofree char *index = g_strconcat("GIT_INDEX_FILE=", copy, NULL);
        names = borrow(reader, target, "index", checkout)
                    ? jx_git_call(&(JxGitCall){checkout, .env = JX_GIT(index)},
                                  JX_GIT("ls-files", "-z"), NULL)
                    : g_string_new(NULL);
    }
    unlink(copy);
    return names;
}

typedef struct {
    const JxPathMap *volumes;
    const char *checkout;
    /* The set of the tracked files and their folders; NULL if nothing at all is kept. */
    GHashTable *tracked;
    GPtrArray *folders; /* the paths of those that were entered */
} Clearing;

/* Removing a mount point here would detach its volume in the container. */
static bool clear_entry(JxWalkEntry *entry, void *data, GError **error)
{
    const Clearing *clearing = data;
    if (!*entry->relative)
        return true;
    entry->skip = true;
    bool holds_volume = false;
    for (size_t i = 0; i < clearing->volumes->count; i++) {
        if (g_str_equal(clearing->volumes->mounts[i].inside, entry->path))
            return true;
        holds_volume |= jx_path_within(clearing->volumes->mounts[i].inside, entry->path);
    }
    if (clearing->tracked && !jx_path_within(entry->relative, ".git")) {
        g_autofree char *path = g_build_filename(clearing->checkout, entry->relative, NULL);
        struct stat coming;
        bool is_replaced = lstat(path, &coming) == 0;
        bool is_tracked = g_hash_table_contains(clearing->tracked, entry->relative);
        if (!is_replaced && !is_tracked)
            return true;
        if (S_ISDIR(entry->status.st_mode) && (!is_replaced || S_ISDIR(coming.st_mode))) {
            g_ptr_array_add(clearing->folders, g_strdup(entry->relative));
            entry->skip = false;
            return true;
        }
    }
    entry->skip = !holds_volume;
    return holds_volume || jx_remove_at(entry->at.folder, entry->at.name) ||
           jx_fail_errno(error, "cannot remove %s", entry->path);
}

/* As `git checkout --force` would, in an earlier checkout of the same repository. A plain folder
 * has no origin to compare, and tracks nothing. */
static GHashTable *find_tracked(JxFileReader *reader, const char *checkout, const char *target)
{
    g_autoptr(GString) names = jx_git_is_working_tree(checkout)
                                   ? list_tracked(reader, checkout, target)
                                   : g_string_new(NULL);
    if (!names) {
        jx_worker_log("%s is no checkout of this repository, so it is emptied, as on GitHub",
                      target);
        return NULL;
    }
    GHashTable *tracked = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const char *name = names->str; *name; name += strlen(name) + 1) {
        for (const char *end = strchr(name, '\0');
             end && g_hash_table_add(tracked, g_strndup(name, end - name));)
            end = memrchr(name, '/', end - name);
    }
    return tracked;
}

/* `relative` below `root` is where this machine has `target`. */
static bool clear(JxFileReader *reader, const char *checkout, const char *target, const char *root,
                  const char *relative, bool clean, GError **error)
{
    g_auto(JxLocator) locator = {0};
    JxFileAt top = jx_locate(&locator, root, relative, JX_DO_NOT_MAKE);
    g_autoptr(GPtrArray) names = jx_list_folder(top);
    if (!names)
        return errno == ENOENT || errno == ENOTDIR ||
               jx_fail_errno(error, "cannot read %s", target);
    if (!names->len)
        return true;
    g_autoptr(GHashTable) tracked = clean ? NULL : find_tracked(reader, checkout, target);
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    if (!jx_walk(top, target, clear_entry, &(Clearing){reader->volumes, checkout, tracked, folders},
                 error))
        return false;
    /* A folder goes only if it is empty now. */
    for (guint i = folders->len; i-- > 0;) {
        g_autofree char *path = g_build_filename(relative, folders->pdata[i], NULL);
        JxFileAt folder = jx_locate(&locator, root, path, JX_DO_NOT_MAKE);
        unlinkat(folder.folder, folder.name, AT_REMOVEDIR);
    }
    return true;
}

bool jx_move_checkout(JxFileReader *reader, const char *checkout, const char *commit,
                      const char *target, bool clean, GError **error)
{
    drop_hidden_files(reader, checkout, target);
    const char *root;
    g_autofree char *relative = jx_file_reader_shared_path(reader, target, &root);
    const JxMapping *volume = jx_file_reader_volume(reader, target);
    if ((volume || !relative) && !add_to_volume(reader, checkout, commit, target, error))
        return false;
    /* Local actions and Docker actions use the shared folder, so it gets the checkout too when a
     * volume covers the whole workspace. */
    if (!relative || (volume && !jx_path_within(reader->workspace, volume->inside)))
        return true;
    g_auto(JxLocator) locator = {0};
    return clear(reader, checkout, target, root, relative, clean, error) &&
           jx_move_tree((JxFileAt){AT_FDCWD, checkout},
                        jx_locate(&locator, root, relative, JX_MAKE), target, error);
}
