#include "workflow/builtin/snapshot.h"

#include "base/files.h"
#include "base/scratch.h"
#include "base/text.h"
#include "base/tree.h"
#include "base/worker.h"
#include "workflow/builtin/copy.h"
#include "workflow/builtin/git_index.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    FILES_WORTH_A_THREAD = 1000
};

typedef enum {
    IN_WORKING_TREE, /* it was as in the commit */
    IN_COPIES,
    IN_COMMIT, /* a sparse working tree lacks it */
} Source;

/* Writing to a file, or replacing it, changes at least one of the first four. */
typedef struct {
    ino_t inode;
    mode_t mode;
    JxFileStamp stamp;
    gint64 changed_ns;
    /* These only serve to copy the file. */
    struct timespec accessed;
    blkcnt_t blocks;
} Version;

typedef struct {
    const char *name;
    Source source;
    Version version;
} File;

static Version version_of(const struct stat *status)
{
    return (Version){status->st_ino,
                     status->st_mode,
                     {status->st_mtim, status->st_size},
                     status->st_ctim.tv_sec * G_GINT64_CONSTANT(1000000000) +
                         status->st_ctim.tv_nsec,
                     status->st_atim,
                     status->st_blocks};
}

static struct stat status_of(const Version *version)
{
    return (struct stat){.st_mode = version->mode,
                         .st_size = version->stamp.size,
                         .st_blocks = version->blocks,
                         .st_atim = version->accessed,
                         .st_mtim = version->stamp.modified};
}

static bool is_unchanged(JxFileAt at, const File *file)
{
    struct stat status;
    if (!jx_stat_at(at, &status))
        return false;
    Version now = version_of(&status);
    return now.inode == file->version.inode && now.stamp.size == file->version.stamp.size &&
           now.changed_ns == file->version.changed_ns;
}

static bool read_versions(size_t first, size_t end, void *data, GError **error)
{
    const JxSnapshot *snapshot = data;
    g_auto(JxLocator) locator = {0};
    for (size_t i = first; i < end; i++) {
        File *file = &g_array_index(snapshot->files, File, i);
        struct stat status;
        if (jx_stat_at(jx_locate(&locator, snapshot->folder, file->name, JX_DO_NOT_MAKE), &status))
            file->version = version_of(&status);
        else if (errno != ENOENT && errno != ENOTDIR)
            return jx_fail_errno(error, "cannot read %s/%s", snapshot->folder, file->name);
    }
    return true;
}

static bool note_versions(JxSnapshot *snapshot, GError **error)
{
    GArray *files = snapshot->files;
    const char *previous = "";
    for (const char *entry = snapshot->names->str; *entry; entry += strlen(entry) + 1) {
        File file = {entry + strlen("H "), *entry == 'H'   ? IN_WORKING_TREE
                                           : *entry == 'S' ? IN_COMMIT
                                                           : IN_COPIES};
        /* A file in conflict is listed for each side. A '/' marks a repository that merely lies
         * inside this one. */
        if (!g_str_equal(file.name, previous) && !g_str_has_suffix(file.name, "/"))
            g_array_append_val(files, file);
        previous = file.name;
    }
    if (!jx_worker_parallel(files->len, FILES_WORTH_A_THREAD, read_versions, snapshot, error))
        return false;
    guint kept = 0;
    for (guint i = 0; i < files->len; i++) {
        File file = g_array_index(files, File, i);
        mode_t mode = file.version.mode;
        if (!mode && file.source != IN_COMMIT)
            continue; /* deleted, and not committed yet */
        if (S_ISDIR(mode))
            g_ptr_array_add(snapshot->submodules, (char *)file.name);
        if (S_ISDIR(mode) || (mode && file.source == IN_COMMIT))
            file.source = IN_COPIES;
        g_array_index(files, File, kept++) = file;
    }
    g_array_set_size(files, kept);
    return true;
}

/* This comes after the versions are noted, so that an edit between the two is never missed. */
static bool find_changed(JxSnapshot *snapshot, GError **error)
{
    const char *commit = snapshot->head->commit;
    snapshot->changed =
        *commit ? jx_git_output(snapshot->folder,
                                JX_GIT("diff-index", "-z", "--name-only", "--no-renames",
                                       "--ignore-submodules=dirty", commit, "--"),
                                error)
                : g_string_new(NULL);
    if (!snapshot->changed)
        return false;
    g_autoptr(GHashTable) changed = g_hash_table_new(g_str_hash, g_str_equal);
    for (char *name = snapshot->changed->str; *name; name += strlen(name) + 1)
        g_hash_table_add(changed, name);
    for (guint i = 0; i < snapshot->files->len; i++) {
        File *file = &g_array_index(snapshot->files, File, i);
        if (!*commit || g_hash_table_contains(changed, file->name))
            file->source = IN_COPIES;
    }
    return true;
}

/* A file that was deleted after the listing, such as an editor's temporary one, is left out. */
static bool copy_if_present(JxCopy *copy, JxLocator *locator, const char *from, const char *to,
                            const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(from, name, NULL);
    g_autoptr(GError) cause = NULL;
    JxFileAt source = jx_locate(locator, from, name, JX_DO_NOT_MAKE);
    if (jx_copy_one(copy, source, to, name, path, &cause) ||
        (!jx_stat_at(source, &(struct stat){0}) && !g_file_test(path, G_FILE_TEST_EXISTS) &&
         g_file_test(from, G_FILE_TEST_IS_DIR)))
        return true;
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}

static bool copy_changed(size_t first, size_t end, void *data, GError **error)
{
    const JxSnapshot *snapshot = data;
    g_auto(JxCopy) copy = {JX_COPY_FILES};
    g_auto(JxLocator) locator = {0};
    for (size_t i = first; i < end; i++) {
        const File *file = &g_array_index(snapshot->files, File, i);
        if (file->source == IN_COPIES && !copy_if_present(&copy, &locator, snapshot->folder,
                                                          snapshot->copies, file->name, error))
            return false;
    }
    return true;
}

static bool fill(JxSnapshot *snapshot, const char *const *left_out, GError **error)
{
    if (jx_git_is_working_tree(snapshot->folder) &&
        !(snapshot->head = jx_git_head(snapshot->folder, error)))
        return false;
    if (snapshot->use == JX_SNAPSHOT_OF_HEAD)
        return true;
    if (!(snapshot->scratch = jx_scratch_folder("snapshot", error)))
        return false;
    snapshot->copies = g_build_filename(snapshot->scratch, "files", NULL);
    if (!snapshot->head || snapshot->use == JX_SNAPSHOT_FOR_ACTION)
        return jx_copy_folder(snapshot->folder, snapshot->copies, left_out, error);
    snapshot->files = g_array_new(FALSE, FALSE, sizeof(File));
    return (snapshot->names = jx_git_list_files(snapshot->folder, left_out, error)) &&
           note_versions(snapshot, error) && find_changed(snapshot, error) &&
           jx_make_folder(snapshot->copies, error) &&
           jx_worker_parallel(snapshot->files->len, FILES_WORTH_A_THREAD, copy_changed, snapshot,
                              error);
}

JxSnapshot *jx_snapshot_take(const char *folder, JxSnapshotUse use, const char *const *left_out,
                             GError **error)
{
    JxSnapshot *snapshot = g_new(JxSnapshot, 1);
    *snapshot = (JxSnapshot){g_strdup(folder), use, .submodules = g_ptr_array_new()};
    if (!fill(snapshot, left_out, error))
        g_clear_pointer(&snapshot, jx_snapshot_free);
    return snapshot;
}

void jx_snapshot_free(JxSnapshot *snapshot)
{
    if (snapshot->scratch)
        jx_discard_at(AT_FDCWD, snapshot->scratch);
    g_autoptr(GString) names = snapshot->names;
    g_autoptr(GString) changed = snapshot->changed;
    g_clear_pointer(&snapshot->files, g_array_unref);
    g_ptr_array_unref(snapshot->submodules);
    jx_revision_free(snapshot->head);
    g_free(snapshot->folder);
    g_free(snapshot->scratch);
    g_free(snapshot->copies);
    g_free(snapshot);
}

typedef struct {
    const JxSnapshot *snapshot;
    const char *target;
    JxRepositoryMaker make; /* or NULL */
    const void *data;
    bool *needs_commit; /* for each file */
} Writing;

static bool write_files(size_t first, size_t end, void *data, GError **error)
{
    const Writing *writing = data;
    const JxSnapshot *snapshot = writing->snapshot;
    g_auto(JxCopy) copy = {JX_COPY_FILES};
    g_auto(JxLocator) locator = {0};
    for (size_t i = first; i < end; i++) {
        const File *file = &g_array_index(snapshot->files, File, i);
        if (file->source == IN_COPIES) {
            if (!copy_if_present(&copy, &locator, snapshot->copies, writing->target, file->name,
                                 error))
                return false;
            continue;
        }
        writing->needs_commit[i] = file->source == IN_COMMIT;
        if (writing->needs_commit[i])
            continue;
        /* The version is compared after the copy, which an edit could have torn. */
        JxFileAt source = jx_locate(&locator, snapshot->folder, file->name, JX_DO_NOT_MAKE);
        struct stat status = status_of(&file->version);
        bool is_copied = jx_copy_known(&copy, source, &status, writing->target, file->name);
        int cause = errno;
        if (!is_unchanged(source, file)) {
            writing->needs_commit[i] = true;
            JxFileAt wrong = jx_locate(&locator, writing->target, file->name, JX_DO_NOT_MAKE);
            jx_discard_at(wrong.folder, wrong.name);
        } else if (!is_copied) {
            errno = cause;
            return jx_fail_errno(error, "cannot copy %s", file->name);
        }
    }
    return true;
}

/* git runs with the user's repository, so that its filters (LFS, line ends) give what the working
 * tree had. With an index of its own it changes nothing there. */
static bool write_from_commit(const JxSnapshot *snapshot, const char *target, const GString *names,
                              GError **error)
{
    g_autofree char *random = jx_random_hex(12);
    g_autofree char *index = g_strdup_printf("GIT_INDEX_FILE=%s/%s", snapshot->scratch, random);
    g_autofree char *repository = g_strdup_printf("GIT_DIR=%s/.git", snapshot->folder);
    /* The job's repository has the files that a partial clone lacks. */
    g_autofree char *objects = g_build_filename(target, ".git", "objects", NULL);
    g_autofree char *alternates = jx_git_alternates_variable(objects);
    JxGitCall call = {
        .folder = target,
        .env = JX_GIT(index, repository, alternates, "GIT_WORK_TREE=.", "GIT_LFS_SKIP_SMUDGE"),
    };
    if (!jx_git_run(&call,
                    JX_GIT("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false",
                           "read-tree", "--no-recurse-submodules", snapshot->head->commit),
                    error))
        return false;
    call.input = names;
    return jx_git_run(&call,
                      JX_GIT("-c", "core.sparseCheckout=false", "checkout-index", "-fz", "--stdin"),
                      error);
}

/* Two parts that run side by side: the first makes the repository, the second copies the files. */
static bool write_parts(size_t first, size_t end, void *data, GError **error)
{
    const Writing *writing = data;
    const JxSnapshot *snapshot = writing->snapshot;
    if (first == 0 && writing->make &&
        !(writing->make(writing->data, writing->target, error) &&
          (!*snapshot->head->commit || jx_git_index_make(writing->target, error))))
        return false;
    return end == 1 ||
           jx_worker_parallel(snapshot->files->len, FILES_WORTH_A_THREAD, write_files, data, error);
}

/* `unchanged` gets what jx_git_index_stamp() takes, unless it is NULL. */
static bool write_working_tree(Writing writing, GHashTable *unchanged, GError **error)
{
    const JxSnapshot *snapshot = writing.snapshot;
    g_autofree bool *needs_commit = writing.needs_commit = g_new0(bool, snapshot->files->len);
    if (!jx_worker_parallel(2, 1, write_parts, &writing, error))
        return false;
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < snapshot->files->len; i++) {
        File *file = &g_array_index(snapshot->files, File, i);
        if (needs_commit[i])
            g_string_append_len(names, file->name, (gssize)strlen(file->name) + 1);
        else if (unchanged && file->source == IN_WORKING_TREE && S_ISREG(file->version.mode))
            g_hash_table_insert(unchanged, (char *)file->name, &file->version.stamp);
    }
    return !names->len || write_from_commit(snapshot, writing.target, names, error);
}

bool jx_snapshot_write(const JxSnapshot *snapshot, const char *target, GError **error)
{
    return snapshot->files ? write_working_tree((Writing){snapshot, target}, NULL, error)
                           : jx_copy_folder(snapshot->copies, target, NULL, error);
}

bool jx_snapshot_check_out(const JxSnapshot *snapshot, const char *target, JxRepositoryMaker make,
                           const void *data, GError **error)
{
    const char *commit = snapshot->head->commit;
    g_autoptr(GHashTable) unchanged = g_hash_table_new(g_str_hash, g_str_equal);
    return write_working_tree((Writing){snapshot, target, make, data}, unchanged, error) &&
           (!*commit || jx_git_index_stamp(target, commit, unchanged, error));
}

/* A file counts by its size and time, since it may be a data set. */
static bool list_copy(JxWalkEntry *entry, void *changes, GError **error)
{
    const struct stat *status = &entry->status;
    g_autofree char *target = S_ISLNK(status->st_mode) ? g_file_read_link(entry->path, NULL) : NULL;
    if (target)
        g_string_append_printf(changes, "%s -> %s\n", entry->relative, target);
    else if (S_ISREG(status->st_mode))
        g_string_append_printf(changes, "%s %o %jd %jd.%ld\n", entry->relative, status->st_mode,
                               (intmax_t)status->st_size, (intmax_t)status->st_mtim.tv_sec,
                               status->st_mtim.tv_nsec);
    return true;
}

void jx_snapshot_list_changes(const JxSnapshot *snapshot, GString *changes)
{
    if (snapshot->changed)
        g_string_append_len(changes, snapshot->changed->str, (gssize)snapshot->changed->len);
    jx_walk((JxFileAt){AT_FDCWD, snapshot->copies}, snapshot->copies, list_copy, changes, NULL);
}
