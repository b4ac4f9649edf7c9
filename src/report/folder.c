#include "report/folder.h"

#include "base/files.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Not hidden: whatever removes or copies the visible files must take it along. */
#define JOURNAL "jobexec.journal"
#define DRAFT ".jobexec-draft"
#define LOGS "logs"

enum {
    JOURNAL_VERSION = 1,
    MAX_LOG_STEM = 200,
};

static const char *const reports[] = {JX_REPORT_JSON, JX_REPORT_JUNIT, JX_REPORT_HTML};

/* The folder often lies in the workspace, where jobs can write. So it is reached through
 * descriptors alone, and no link in it is followed. */
struct JxFolder {
    char *path, *run_id;
    int fd, logs, journal;
    off_t length; /* of the journal's whole lines */
    bool unsynced;
    GHashTable *by_id;          /* of JxOutcome: earlier ones that nothing has replaced */
    GHashTable *by_fingerprint; /* the same ones */
    GHashTable *log_owners;     /* a log's name to its job's id */
};

static void forget(JxFolder *folder, const JxOutcome *success)
{
    if (!success)
        return;
    g_hash_table_remove(folder->by_fingerprint, success->fingerprint);
    g_hash_table_remove(folder->by_id, success->id);
}

static void own_log(JxFolder *folder, const char *name, const char *id)
{
    g_hash_table_insert(folder->log_owners, g_path_get_basename(name), g_strdup(id));
}

/* Reading the journal */

static void replay(JxFolder *folder, const json_t *entry)
{
    const char *id = jx_json_string(entry, "id"), *log = jx_json_string(entry, "log");
    const char *fingerprint = jx_json_string(entry, "fingerprint");
    if (!id)
        return;
    forget(folder, g_hash_table_lookup(folder->by_id, id));
    if (log)
        own_log(folder, log, id);
    JxOutcome *outcome = fingerprint ? jx_outcome_restore(entry) : NULL;
    if (!outcome)
        return;
    forget(folder, g_hash_table_lookup(folder->by_fingerprint, fingerprint));
    g_hash_table_insert(folder->by_id, outcome->id, outcome);
    g_hash_table_insert(folder->by_fingerprint, outcome->fingerprint, outcome);
}

static bool read_header(JxFolder *folder, const json_t *header, GError **error)
{
    folder->run_id = g_strdup(jx_json_string(header, "run"));
    return (folder->run_id && jx_json_integer(header, "version") == JOURNAL_VERSION) ||
           jx_fail(error, JX_ERROR_INVALID,
                   "%s/" JOURNAL " is damaged, or from another version of jobexec; choose another "
                   "--out folder, or empty this one",
                   folder->path);
}

/* A line that a crash has spoilt is passed over: its job runs again. */
static bool read_journal(JxFolder *folder, GError **error)
{
    FILE *file = fdopen(fcntl(folder->journal, F_DUPFD_CLOEXEC, 0), "r");
    if (!file)
        return jx_fail_errno(error, "cannot read %s/" JOURNAL, folder->path);
    g_autofree char *line = NULL;
    size_t capacity = 0;
    bool ok = true;
    for (ssize_t length; ok && (length = getline(&line, &capacity, file)) > 0;) {
        if (line[length - 1] != '\n')
            break;
        json_t *entry = json_loadb(line, length, 0, NULL);
        if (folder->length == 0)
            ok = read_header(folder, entry, error);
        else
            replay(folder, entry);
        json_decref(entry);
        folder->length += length;
    }
    if (ferror(file))
        ok = jx_fail_errno(error, "cannot read %s/" JOURNAL, folder->path);
    fclose(file);
    return ok;
}

/* Writing it */

/* Takes over `entry`. */
static bool append(JxFolder *folder, json_t *entry, GError **error)
{
    g_autofree char *text = jx_json_dump(entry, JSON_COMPACT | JSON_REAL_PRECISION(15));
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    g_autofree char *name = g_build_filename(folder->path, JOURNAL, NULL);
    json_decref(entry);
    /* This also writes over the half of a line that a full disk or a crash has left. */
    lseek(folder->journal, folder->length, SEEK_SET);
    if (!jx_write_all(folder->journal, line, strlen(line), name, error))
        return false;
    folder->length += (off_t)strlen(line);
    folder->unsynced = true;
    return true;
}

static bool start_afresh(JxFolder *folder, GError **error)
{
    GHashTableIter logs;
    g_hash_table_iter_init(&logs, folder->log_owners);
    for (void *name; g_hash_table_iter_next(&logs, &name, NULL); g_hash_table_iter_remove(&logs))
        unlinkat(folder->logs, name, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(reports); i++)
        unlinkat(folder->fd, reports[i], 0);
    g_hash_table_remove_all(folder->by_fingerprint);
    g_hash_table_remove_all(folder->by_id);

    if (folder->length && ftruncate(folder->journal, 0) != 0)
        return jx_fail_errno(error, "cannot write %s/" JOURNAL, folder->path);
    folder->length = 0;
    g_free(folder->run_id);
    folder->run_id = jx_random_hex(32);
    return append(folder, json_pack("{siss}", "version", JOURNAL_VERSION, "run", folder->run_id),
                  error);
}

/* Opening the folder */

static bool exists(const JxFolder *folder, const char *name)
{
    struct stat status;
    return fstatat(folder->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool check_reports_are_ours(const JxFolder *folder, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(reports); i++) {
        if (exists(folder, reports[i]) && !exists(folder, JOURNAL))
            return jx_fail(error, JX_ERROR_INVALID,
                           "%s/%s is not from a run of jobexec, and would be replaced; move it, or "
                           "choose another --out folder",
                           folder->path, reports[i]);
    }
    return true;
}

static bool take(JxFolder *folder, GError **error)
{
    if (!jx_make_folder(folder->path, error))
        return false;
    folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd < 0)
        return jx_fail_errno(error, "cannot open the folder %s", folder->path);
    if (!check_reports_are_ours(folder, error))
        return false;

    folder->journal = openat(folder->fd, JOURNAL, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (folder->journal < 0)
        return jx_fail_errno(error, "cannot write %s/" JOURNAL, folder->path);
    if (flock(folder->journal, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return jx_fail_errno(error, "cannot lock %s/" JOURNAL, folder->path);
        return jx_fail(error, JX_ERROR_CONFLICT,
                       "%s is in use by another run; wait for it, or choose another --out folder",
                       folder->path);
    }

    if (mkdirat(folder->fd, LOGS, 0777) == 0 || errno == EEXIST)
        folder->logs = openat(folder->fd, LOGS, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return folder->logs >= 0 ||
           jx_fail_errno(error, "cannot make the folder %s/" LOGS, folder->path);
}

static bool peek(JxFolder *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder->path, JOURNAL, NULL);
    folder->journal = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (folder->journal < 0)
        return errno == ENOENT || jx_fail_errno(error, "cannot read %s", path);
    return read_journal(folder, error);
}

JxFolder *jx_folder_open(const char *path, JxFolderMode mode, GError **error)
{
    g_autoptr(JxFolder) folder = g_new(JxFolder, 1);
    *folder = (JxFolder){
        .path = g_strdup(path),
        .fd = -1,
        .logs = -1,
        .journal = -1,
        .by_id =
            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)jx_outcome_free),
        .by_fingerprint = g_hash_table_new(g_str_hash, g_str_equal),
        .log_owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    if (mode == JX_FOLDER_PEEK)
        return peek(folder, error) ? g_steal_pointer(&folder) : NULL;
    if (!take(folder, error) || !read_journal(folder, error))
        return NULL;
    if ((mode == JX_FOLDER_FRESH || !folder->run_id) && !start_afresh(folder, error))
        return NULL;
    return g_steal_pointer(&folder);
}

void jx_folder_free(JxFolder *folder)
{
    if (!folder)
        return;
    /* A forked copy of us that has not closed the descriptor yet must not keep the lock. */
    if (folder->journal >= 0)
        flock(folder->journal, LOCK_UN);
    jx_close(&folder->journal);
    jx_close(&folder->logs);
    jx_close(&folder->fd);
    g_hash_table_unref(folder->by_fingerprint);
    g_hash_table_unref(folder->by_id);
    g_hash_table_unref(folder->log_owners);
    g_free(folder->path);
    g_free(folder->run_id);
    g_free(folder);
}

const char *jx_folder_run_id(const JxFolder *folder)
{
    return folder->run_id;
}

/* Jobs */

JxOutcome *jx_folder_restore(JxFolder *folder, const char *fingerprint)
{
    JxOutcome *success = g_hash_table_lookup(folder->by_fingerprint, fingerprint);
    if (success) {
        g_hash_table_remove(folder->by_fingerprint, fingerprint);
        g_hash_table_steal(folder->by_id, success->id);
    }
    return success;
}

/* "train/2" has train.2.log. If that is someone else's, it has train.2~2.log, and so on. */
static int create_log(JxFolder *folder, const char *id, char **name)
{
    g_autofree char *stem = g_strdup(id);
    if (strlen(stem) > MAX_LOG_STEM)
        *g_utf8_find_prev_char(stem, stem + MAX_LOG_STEM) = '\0';
    for (char *c = stem; *c; c++) {
        if (isascii(*c) && !g_ascii_isalnum(*c) && *c != '_' && (*c != '-' || c == stem))
            *c = c == stem ? '_' : '.';
    }
    for (unsigned number = 1;; number++) {
        g_free(*name);
        *name = number == 1 ? g_strconcat(stem, ".log", NULL)
                            : g_strdup_printf("%s~%u.log", stem, number);
        const char *owner = g_hash_table_lookup(folder->log_owners, *name);
        if (owner && !g_str_equal(owner, id))
            continue;
        if (owner)
            unlinkat(folder->logs, *name, 0);
        int fd = openat(folder->logs, *name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0 || errno != EEXIST)
            return fd;
    }
}

int jx_folder_start_log(JxFolder *folder, const char *id, char **name, GError **error)
{
    forget(folder, g_hash_table_lookup(folder->by_id, id));
    g_autofree char *chosen = NULL;
    int fd = create_log(folder, id, &chosen);
    if (fd < 0) {
        jx_fail_errno(error, "cannot write %s/" LOGS "/%s", folder->path, chosen);
        return -1;
    }
    if (!append(folder, json_pack("{ssss+}", "id", id, "log", LOGS "/", chosen), error)) {
        unlinkat(folder->logs, chosen, 0);
        close(fd);
        return -1;
    }
    own_log(folder, chosen, id);
    *name = g_steal_pointer(&chosen);
    return fd;
}

bool jx_folder_save(JxFolder *folder, const JxOutcome *outcome, GError **error)
{
    if (outcome->log)
        own_log(folder, outcome->log, outcome->id);
    json_t *entry = jx_outcome_to_json(outcome);
    json_object_set_new(entry, "fingerprint", json_string(outcome->fingerprint));
    json_object_set_new(entry, "stamp", json_integer((json_int_t)outcome->stamp));
    return append(folder, entry, error);
}

bool jx_folder_sync(JxFolder *folder, GError **error)
{
    if (folder->unsynced && fdatasync(folder->journal) != 0)
        return jx_fail_errno(error, "cannot write %s/" JOURNAL, folder->path);
    folder->unsynced = false;
    return true;
}

bool jx_folder_publish(JxFolder *folder, const char *name, void (*write)(FILE *, const void *data),
                       const void *data, GError **error)
{
    unlinkat(folder->fd, DRAFT, 0);
    int fd = openat(folder->fd, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    if (!file)
        return jx_fail_errno(error, "cannot write %s/%s", folder->path, name);
    write(file, data);
    bool complete = !ferror(file);
    if (fclose(file) == 0 && complete && renameat(folder->fd, DRAFT, folder->fd, name) == 0)
        return true;
    jx_fail_errno(error, "cannot write %s/%s", folder->path, name);
    unlinkat(folder->fd, DRAFT, 0);
    return false;
}
