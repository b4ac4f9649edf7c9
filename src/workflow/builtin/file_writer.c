#include "workflow/builtin/file_writer.h"

#include "base/archive.h"
#include "base/files.h"
#include "base/text.h"
#include "base/tree.h"
#include "base/worker.h"

#include <fcntl.h>
#include <time.h>

/* The part of a tree that goes to one mount. */
typedef struct {
    JxFileWriter *writer;
    char *source_root, *source; /* a folder, and the part's path below it */
    char *target;
    GHashTable *left_out; /* a set of paths below `source` */

    /* In a shared folder: the paths, below `root`, of the target and of its hidden copy. */
    const char *root;
    char *relative, *hidden;
    /* Elsewhere: the folder in which the stream is unpacked, and the set of those that exist. */
    char *folder;
    GHashTable *existing;
} Part;

struct JxFileWriter {
    JxFileReader *reader;
    JxCopy copy;
    GPtrArray *parts;
    bool has_written;
};

static void part_free(void *data)
{
    Part *part = data;
    if (part->hidden) {
        g_auto(JxLocator) locator = {0};
        JxFileAt hidden = jx_locate(&locator, part->root, part->hidden, JX_DO_NOT_MAKE);
        jx_discard_at(hidden.folder, hidden.name);
    }
    g_hash_table_unref(part->left_out);
    g_hash_table_unref(part->existing);
    char *paths[] = {part->source_root, part->source, part->target,
                     part->relative,    part->hidden, part->folder};
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        g_free(paths[i]);
    g_free(part);
}

JxFileWriter *jx_file_writer_new(JxFileReader *reader, JxCopyMode mode)
{
    JxFileWriter writer = {reader, {mode}, g_ptr_array_new_with_free_func(part_free)};
    return g_memdup2(&writer, sizeof writer);
}

void jx_file_writer_free(JxFileWriter *writer)
{
    g_ptr_array_unref(writer->parts);
    jx_copy_clear(&writer->copy);
    g_free(writer);
}

bool jx_file_writer_has_written(const JxFileWriter *writer)
{
    return writer->has_written;
}

/* The hidden copy goes inside a target that is a folder, since its parent may be on another file
 * system. */
static bool copy_hidden(Part *part, JxFileAt source, GError **error)
{
    g_auto(JxLocator) locator = {0};
    struct stat there;
    bool is_folder = jx_stat_at(jx_locate(&locator, part->root, part->relative, JX_MAKE), &there) &&
                     S_ISDIR(there.st_mode);
    g_autofree char *folder =
        is_folder ? g_strdup(part->relative) : g_path_get_dirname(part->relative);
    g_autofree char *random = jx_random_hex(12);
    part->hidden = g_strdup_printf("%s/.jobexec-%s", *folder ? folder : ".", random);
    return jx_copy_tree(&part->writer->copy, source, part->root, part->hidden, part->left_out,
                        part->target, error);
}

/* Finds the folders that the job has already. They are left out of the tar stream, which would
 * change their owners and modes. Each look is a call to the engine, so for a cache, whose folders
 * are to get their stored modes anyway, only the top folder is looked for. */
static bool note_existing(JxWalkEntry *entry, void *data, GError **error)
{
    const Part *part = data;
    g_autofree char *real = g_build_filename(part->target, entry->relative, NULL);
    bool found = false;
    if (S_ISDIR(entry->status.st_mode) && !g_hash_table_contains(part->left_out, entry->relative) &&
        !jx_file_reader_has(part->writer->reader, real, &found, error))
        return false;
    if (found)
        g_hash_table_add(part->existing, g_strdup(entry->relative));
    entry->skip = !found || part->writer->copy.mode == JX_COPY_EXACT;
    return true;
}

static bool plan_stream(Part *part, JxFileAt source, GError **error)
{
    if (!jx_walk(source, part->target, note_existing, part, error))
        return false;
    part->folder = g_strdup(part->target);
    for (bool found = g_hash_table_contains(part->existing, ""); !found;) {
        g_autofree char *missing = part->folder;
        part->folder = g_path_get_dirname(missing);
        if (!jx_file_reader_has(part->writer->reader, part->folder, &found, error))
            return false;
    }
    return true;
}

/* `targets` has the real paths of the whole tree's target, first, and of the mounts below it. */
static bool add_part(JxFileWriter *writer, const char *source, const GPtrArray *targets,
                     guint index, GHashTable *left_out, GError **error)
{
    const char *top = targets->pdata[0], *target = targets->pdata[index];
    const char *below = jx_path_below(target, top);
    g_autofree char *root = g_path_get_dirname(source);
    g_autofree char *relative = g_build_filename(jx_path_below(source, root), below, NULL);
    g_auto(JxLocator) locator = {0};
    JxFileAt from = jx_locate(&locator, root, relative, JX_DO_NOT_MAKE);
    if (index > 0 && !jx_stat_at(from, &(struct stat){0}))
        return true;

    Part *part = g_new(Part, 1);
    *part = (Part){
        .writer = writer,
        .source_root = g_steal_pointer(&root),
        .source = g_steal_pointer(&relative),
        .target = g_strdup(target),
        .left_out = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .existing = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    g_ptr_array_add(writer->parts, part);
    for (guint i = 0; i < targets->len; i++) {
        if (i != index && jx_path_within(targets->pdata[i], target))
            g_hash_table_add(part->left_out, g_strdup(jx_path_below(targets->pdata[i], target)));
    }
    g_autofree const char **paths =
        left_out ? (const char **)g_hash_table_get_keys_as_array(left_out, NULL) : NULL;
    for (const char **path = paths; path && *path; path++) {
        g_autofree char *real = g_build_filename(top, *path, NULL);
        if (jx_path_within(real, target))
            g_hash_table_add(part->left_out, g_strdup(jx_path_below(real, target)));
    }
    if (!jx_file_reader_volume(writer->reader, target))
        part->relative = jx_file_reader_shared_path(writer->reader, target, &part->root);
    return part->relative ? copy_hidden(part, from, error) : plan_stream(part, from, error);
}

static void add_mounts_below(GPtrArray *targets, const JxPathMap *map)
{
    for (size_t i = 0; i < map->count; i++) {
        char *inside = (char *)map->mounts[i].inside;
        if (jx_path_within(inside, targets->pdata[0]) &&
            !g_ptr_array_find_with_equal_func(targets, inside, g_str_equal, NULL))
            g_ptr_array_add(targets, inside);
    }
}

bool jx_file_writer_add(JxFileWriter *writer, const char *source, const char *target,
                        GHashTable *left_out, GError **error)
{
    g_autoptr(GPtrArray) targets = g_ptr_array_new();
    g_ptr_array_add(targets, (char *)target);
    add_mounts_below(targets, writer->reader->files->shared);
    add_mounts_below(targets, writer->reader->volumes);
    for (guint i = 0; i < targets->len; i++) {
        if (!add_part(writer, source, targets, i, left_out, error))
            return false;
    }
    return true;
}

static bool choose_entry(JxWalkEntry *entry, bool *wanted, void *data, GError **error)
{
    const Part *part = data;
    entry->skip = g_hash_table_contains(part->left_out, entry->relative);
    *wanted &= !entry->skip && !g_hash_table_contains(part->existing, entry->relative);
    if (part->writer->copy.mode == JX_COPY_CONTENT) {
        mode_t type = entry->status.st_mode & S_IFMT;
        entry->status.st_mode = type | (S_ISDIR(type) ? 0755 : 0644);
        entry->status.st_mtime = time(NULL);
    }
    return true;
}

static bool pack_stream(int fd, void *data, GError **error)
{
    const Part *part = data;
    g_auto(JxLocator) locator = {0};
    JxArchiveSource source = {
        .top = jx_locate(&locator, part->source_root, part->source, JX_DO_NOT_MAKE),
        .path = part->target,
        .name = jx_path_below(part->target, part->folder),
        .uid = part->writer->reader->files->uid,
        .gid = part->writer->reader->files->gid,
        .filter = choose_entry,
        .data = data,
    };
    return jx_archive_pack(&source, fd, error);
}

static bool put_stream(int fd, void *data, GError **error)
{
    const Part *part = data;
    const JxFiles *files = part->writer->reader->files;
    g_autoptr(GError) cause = NULL;
    files->operations.put(files->data, part->folder, fd, &cause);
    part->writer->has_written |= !g_error_matches(cause, JX_ERROR, JX_ERROR_DENIED);
    return !cause || jx_fail(error, cause->code, "cannot copy %s into the container: %s",
                             part->target, cause->message);
}

bool jx_file_writer_commit(JxFileWriter *writer, GError **error)
{
    /* The streams go first, since they are more likely to fail. */
    for (guint i = 0; i < writer->parts->len; i++) {
        Part *part = writer->parts->pdata[i];
        if (!part->hidden && !jx_worker_pipe(pack_stream, put_stream, part, error))
            return false;
    }
    for (guint i = 0; i < writer->parts->len; i++) {
        const Part *part = writer->parts->pdata[i];
        g_auto(JxLocator) from = {0};
        g_auto(JxLocator) to = {0};
        writer->has_written = true;
        if (part->hidden &&
            !jx_move_tree(jx_locate(&from, part->root, part->hidden, JX_DO_NOT_MAKE),
                          jx_locate(&to, part->root, part->relative, JX_DO_NOT_MAKE), part->target,
                          error))
            return false;
    }
    return true;
}
