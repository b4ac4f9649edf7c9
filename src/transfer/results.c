#include "transfer/results.h"

#include "base/files.h"
#include "base/text.h"
#include "base/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_RESULTS = 5 * 1000 * 1000,
    MOST_NAMED = 20,
    LONGEST_STEM = 200, /* of a name that gets a suffix */
    MOST_SPARE_NAMES = 100,
};

typedef struct {
    JxWire *wire;
    const JxResultRules *rules;
    const JxSentFolder *folder;
    /* The open folder of the last entry, and its path in the copy. */
    int parent;
    char *parent_path;
    bool is_in_cache;      /* it, or a folder above it, is a cache */
    GHashTable *conflicts; /* the set of the paths that have been reported */
    char *temporary;       /* the name under which a file is made */
} Receiver;

bool jx_fail_broken(GError **error)
{
    return jx_fail(error, JX_ERROR_UNREACHABLE, "the other side sent what jobexec never would");
}

/* Whose file gets another name when both are kept. */
typedef enum {
    THE_JOBS,
    OURS,
} Side;

static char *spare_name(const Receiver *receiver, Side side, const char *name, int attempt)
{
    g_autofree char *number = attempt > 1 ? g_strdup_printf("-%d", attempt) : NULL;
    return g_strdup_printf("%.*s.%sjobexec-%s%s", LONGEST_STEM, name, side == OURS ? "before-" : "",
                           receiver->rules->id, number ? number : "");
}

static void report_conflict(Receiver *receiver, const char *path, Side side, const char *spare,
                            const char *cause)
{
    if (g_hash_table_add(receiver->conflicts, g_strdup(path)) &&
        g_hash_table_size(receiver->conflicts) <= MOST_NAMED)
        jx_worker_log("%s %s, so both are kept: %s is %s beside it", path, cause,
                      side == OURS ? "yours" : "the job's", spare);
}

/* Programs mark a folder whose files they can make again with the file CACHEDIR.TAG. */
static bool is_cache(int folder, const char *name)
{
    return g_str_equal(name, "__pycache__") ||
           jx_stat_at((JxFileAt){folder, "CACHEDIR.TAG"}, &(struct stat){0});
}

/* Opens the folder `rest` of the present JxSentFolder, and makes it if need be. Where we have a
 * file or a link on the way, a folder with a spare name takes its place. */
static int open_folder(Receiver *receiver, const char *rest, bool *is_in_cache)
{
    const char *root = receiver->folder->path;
    g_mkdir_with_parents(root, 0777);
    int fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (const char *start = rest; *start && fd >= 0;) {
        JX_AUTO_FD int parent = fd;
        const char *end = strchrnul(start, '/');
        g_autofree char *name = g_strndup(start, end - start);
        start = end + (*end == '/');
        fd = jx_open_below(parent, name, O_PATH, JX_MAKE);
        *is_in_cache |= fd >= 0 && is_cache(fd, name);
        if (fd >= 0 || errno != ENOTDIR)
            continue;
        g_autofree char *spare = spare_name(receiver, THE_JOBS, name, 1);
        g_autofree char *path = g_strndup(rest, end - rest);
        if (receiver->rules->mirrors)
            jx_discard_at(parent, name);
        else
            report_conflict(receiver, path, THE_JOBS, spare, "is no folder here");
        fd = jx_open_below(parent, receiver->rules->mirrors ? name : spare, O_PATH, JX_MAKE);
    }
    return fd;
}

static void forget_parent(Receiver *receiver)
{
    jx_close(&receiver->parent);
    receiver->is_in_cache = false;
    g_clear_pointer(&receiver->parent_path, g_free);
}

static JxFileAt locate(Receiver *receiver, const char *path, const char *rest)
{
    const JxSentFolder *folder = receiver->folder;
    if (folder->flags & JX_FILES_ONE) {
        g_autofree char *parent = g_path_get_dirname(folder->path);
        forget_parent(receiver);
        receiver->parent = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
        return (JxFileAt){receiver->parent, strrchr(folder->path, '/') + 1};
    }
    const char *name = strrchr(path, '/') + 1;
    g_autofree char *parent = g_strndup(path, name - path);
    if (g_strcmp0(parent, receiver->parent_path) != 0) {
        forget_parent(receiver);
        receiver->parent = open_folder(receiver, parent + (rest - path), &receiver->is_in_cache);
        receiver->parent_path = g_steal_pointer(&parent);
    }
    return (JxFileAt){receiver->parent, name};
}

static bool has_same_content(int folder, const char *first, const char *second)
{
    char blocks[2][1 << 15];
    ssize_t counts[2] = {readlinkat(folder, first, blocks[0], sizeof blocks[0]),
                         readlinkat(folder, second, blocks[1], sizeof blocks[1])};
    if (counts[0] >= 0 || counts[1] >= 0)
        return counts[0] == counts[1] && !memcmp(blocks[0], blocks[1], counts[0]);
    JX_AUTO_FD int one = jx_open_at((JxFileAt){folder, first}, O_RDONLY);
    JX_AUTO_FD int other = jx_open_at((JxFileAt){folder, second}, O_RDONLY);
    do {
        counts[0] = read(one, blocks[0], sizeof blocks[0]);
        counts[1] = read(other, blocks[1], sizeof blocks[1]);
        if (counts[0] < 0 || counts[0] != counts[1] || memcmp(blocks[0], blocks[1], counts[0]) != 0)
            return false;
    } while (counts[0] && jx_worker_check(NULL));
    return !counts[0];
}

/* Fails with EEXIST if the name is taken. */
static bool rename_unless_taken(int folder, const char *from, const char *to)
{
    if (renameat2(folder, from, folder, to, RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EINVAL) /* as on NFS */
        return false;
    bool is_taken = jx_stat_at((JxFileAt){folder, to}, &(struct stat){0});
    errno = EEXIST;
    return !is_taken && renameat(folder, from, folder, to) == 0;
}

/* Gives one side's file a spare name. */
static bool keep_both(Receiver *receiver, JxFileAt file, const char *shown, Side side,
                      const char *cause)
{
    const char *from = side == OURS ? file.name : receiver->temporary;
    for (int attempt = 1; attempt <= MOST_SPARE_NAMES; attempt++) {
        g_autofree char *spare = spare_name(receiver, side, file.name, attempt);
        if (rename_unless_taken(file.folder, from, spare) ||
            (errno == EEXIST && has_same_content(file.folder, from, spare))) {
            report_conflict(receiver, shown, side, spare, cause);
            return true;
        }
    }
    return false;
}

/* A result that is on its way to its name. */
typedef struct {
    JxFileAt file;
    const char *path;  /* absolute */
    const char *shown; /* for messages */
} Place;

/* Our file was not sent, so the job has written its own without knowing what ours holds. The job's
 * gets the name all the same, as it would in a mounted workspace. Were ours to keep it, a program
 * would go on reading the stale file, and each further job would add a copy. */
static bool save_unseen(Receiver *receiver, const Place *place, const struct stat *ours)
{
    JxEarlierResults *earlier = receiver->rules->earlier;
    JxFileAt file = place->file;
    return receiver->is_in_cache || has_same_content(file.folder, receiver->temporary, file.name) ||
           (earlier && jx_earlier_results_has(earlier, place->path, ours) &&
            jx_earlier_results_keep(earlier, file, place->shown)) ||
           keep_both(receiver, file, place->shown, OURS, "was not sent to the job");
}

/* Gives the temporary file its name, or a spare one. Sets *has_name if the place now has its
 * content. */
static bool settle(Receiver *receiver, const Place *place, const JxEntry *entry, bool *has_name)
{
    const char *temporary = receiver->temporary;
    JxFileAt file = place->file;
    struct stat ours;
    *has_name = true;
    if (rename_unless_taken(file.folder, temporary, file.name))
        return true;
    if (errno != EEXIST || !jx_stat_at(file, &ours))
        return false;
    bool mirrors = receiver->rules->mirrors;
    bool is_file = S_ISREG(ours.st_mode) || S_ISLNK(ours.st_mode);
    bool is_unchanged = entry->version ? entry->version == jx_version_of(&ours)
                                       : jx_nanoseconds(ours.st_ctim) <= receiver->rules->listed_at;
    if (mirrors && !is_file)
        jx_discard_at(file.folder, file.name);
    if (mirrors || (is_file && is_unchanged))
        return (mirrors || entry->version || save_unseen(receiver, place, &ours)) &&
               renameat(file.folder, temporary, file.folder, file.name) == 0;
    /* An earlier try that was cut short may have fetched it. */
    if (is_file && has_same_content(file.folder, temporary, file.name))
        return true;
    *has_name = false;
    return keep_both(receiver, file, place->shown, THE_JOBS,
                     is_file ? "has changed here meanwhile" : "is no file here");
}

/* Where the file system allows it, the file has no name until it is whole, so that not even our
 * death leaves a part of it. */
static bool make_temporary(const Receiver *receiver, int folder, const JxEntry *entry)
{
    const char *name = receiver->temporary;
    if (S_ISLNK(entry->mode))
        return symlinkat(entry->target, folder, name) == 0;
    int fd = openat(folder, ".", O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
    g_autofree char *unnamed = fd < 0 ? NULL : g_strdup_printf("/proc/self/fd/%d", fd);
    if (fd < 0)
        fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && jx_wire_receive(receiver->wire, fd, entry) &&
        (!unnamed || linkat(AT_FDCWD, unnamed, folder, name, AT_SYMLINK_FOLLOW) == 0))
        return close(fd) == 0;
    jx_close(&fd);
    return false;
}

/* 0, so that ours is sent the next time, if it has kept another mode. */
static guint64 agreed_version(const JxEntry *entry, const struct stat *ours)
{
    return (entry->mode ^ ours->st_mode) & ACCESSPERMS ? 0 : jx_version_of(ours);
}

static bool receive_folder(Receiver *receiver, const JxEntry *entry, const char *rest,
                           guint64 *version)
{
    JX_AUTO_FD int fd = open_folder(receiver, rest, &(bool){false});
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return false;
    bool is_new = !jx_version_is_of_folder(entry->version) &&
                  jx_nanoseconds(status.st_mtim) > receiver->rules->listed_at;
    if (*rest && (receiver->rules->mirrors || is_new || entry->version == jx_version_of(&status)))
        fchmodat(fd, ".", (entry->mode & ACCESSPERMS) | (status.st_mode & S_ISGID) | S_IRWXU, 0);
    *version = fstat(fd, &status) == 0 ? agreed_version(entry, &status) : 0;
    return true;
}

/* False, with errno set, if it cannot be written. */
static bool receive_file(Receiver *receiver, const JxEntry *entry, const char *rest,
                         guint64 *version)
{
    JxFileAt file = locate(receiver, entry->path, rest);
    if (file.folder < 0)
        return false;
    g_autofree char *path = g_build_filename(receiver->folder->path, rest, NULL);
    Place place = {file, path, *rest ? rest : file.name};
    bool has_name = false;
    bool is_written =
        make_temporary(receiver, file.folder, entry) && settle(receiver, &place, entry, &has_name);
    int cause = errno;
    unlinkat(file.folder, receiver->temporary, 0);
    struct stat status;
    if (is_written && has_name && jx_stat_at(file, &status)) {
        *version = agreed_version(entry, &status);
        if (receiver->rules->earlier)
            jx_earlier_results_add(receiver->rules->earlier, path, &status);
    }
    errno = cause;
    return is_written;
}

/* Finds the folder of an entry, or NULL if it is in none that returns. False if no honest far end
 * would send it. */
static bool find_folder(Receiver *receiver, const JxEntry *entry, const char **rest)
{
    const JxSentFolder *folder = jx_folders_find(receiver->rules->folders, entry->path, rest);
    receiver->folder = folder;
    if (!folder || !(folder->flags & JX_FILES_RETURN) ||
        (folder->flags & JX_FILES_ONE ? **rest || !S_ISREG(entry->mode)
                                      : !**rest && !S_ISDIR(entry->mode)))
        receiver->folder = NULL;
    return receiver->rules->mirrors || !jx_path_is_in_git(entry->path);
}

static bool receive_entry(Receiver *receiver, guint64 *version, GError **error)
{
    JxEntry entry;
    if (!jx_wire_entry(receiver->wire, &entry) ||
        !(S_ISREG(entry.mode) || S_ISDIR(entry.mode) || S_ISLNK(entry.mode)))
        return jx_fail_broken(error);
    g_autofree char *path = g_strdup(entry.path);
    entry.path = path;
    const char *rest;
    if (!find_folder(receiver, &entry, &rest))
        return jx_fail_broken(error);
    if (!receiver->folder)
        return !S_ISREG(entry.mode) || jx_wire_receive(receiver->wire, -1, &entry) ||
               jx_fail_broken(error);
    if (receiver->rules->returned)
        jx_returned_add(receiver->rules->returned, receiver->folder->path, rest);
    if (S_ISDIR(entry.mode) ? receive_folder(receiver, &entry, rest, version)
                            : receive_file(receiver, &entry, rest, version))
        return true;
    if (receiver->wire->is_broken)
        return jx_fail_broken(error);
    int cause = errno;
    g_autofree char *whole = g_build_filename(receiver->folder->path, rest, NULL);
    g_autofree char *shown = jx_printable(whole);
    errno = cause;
    return jx_fail_errno(error, "cannot write %s", shown);
}

static bool remove_entry(Receiver *receiver)
{
    JxEntry entry;
    const char *rest;
    if (!receiver->rules->mirrors || !jx_wire_entry(receiver->wire, &entry))
        return false;
    find_folder(receiver, &entry, &rest);
    if (receiver->folder && *rest) {
        g_auto(JxLocator) locator = {0};
        JxFileAt file = jx_locate(&locator, receiver->folder->path, rest, JX_DO_NOT_MAKE);
        jx_discard_at(file.folder, file.name);
    }
    return true;
}

static bool receive_all(Receiver *receiver, GArray *versions, GError **error)
{
    JxWire *wire = receiver->wire;
    JxFrameType type;
    while ((type = jx_wire_read(wire)) == JX_FRAME_GONE && remove_entry(receiver))
        ;
    if (type != JX_FRAME_TOTAL || wire->length != sizeof(guint64))
        return jx_fail_broken(error);
    memcpy(receiver->rules->total, wire->payload, wire->length);
    while ((type = jx_wire_read(wire)) == JX_FRAME_ENTRY) {
        guint64 version = 0;
        if (versions->len == MOST_RESULTS)
            return jx_fail(error, JX_ERROR_FAILED, "there are more than %d files", MOST_RESULTS);
        if (!jx_worker_check(error) || !receive_entry(receiver, &version, error))
            return false;
        g_array_append_val(versions, version);
    }
    return type == JX_FRAME_DONE || jx_fail_broken(error);
}

bool jx_results_receive(JxWire *wire, const JxResultRules *rules, GError **error)
{
    g_autofree char *random = jx_random_hex(16);
    g_autofree char *temporary = g_strconcat(".jobexec-", random, NULL);
    g_autoptr(GHashTable) conflicts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) versions = g_array_new(FALSE, FALSE, sizeof(guint64));
    Receiver receiver = {wire, rules, .parent = -1, .conflicts = conflicts, .temporary = temporary};
    bool is_received = receive_all(&receiver, versions, error);
    forget_parent(&receiver);
    if (g_hash_table_size(conflicts) > MOST_NAMED)
        jx_worker_log("both are kept of %u more files; the added names end in jobexec-%s",
                      g_hash_table_size(conflicts) - MOST_NAMED, rules->id);
    size_t size = is_received ? versions->len * sizeof(guint64) : 0;
    for (size_t at = 0; at < size; at += JX_FRAME_SIZE)
        jx_wire_write(wire, JX_FRAME_RECEIVED, versions->data + at, MIN(size - at, JX_FRAME_SIZE));
    return is_received;
}
