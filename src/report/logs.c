#include "report/logs.h"

#include "base/files.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define EARLIER "~earlier"

enum {
    MAX_STEM = 200,
    NAME_SIZE = NAME_MAX + 1,
};

struct JxLogFile {
    JxLogFiles *logs;
    char *id, *name, *failure;
    enum {
        IN_PLACE,       /* of an earlier run, and still under the name for its id */
        MARKED_EARLIER, /* of an earlier run, and renamed or gone */
        CURRENT,        /* of a job that this run has started or kept */
    } state;

    /* Only the writer's thread uses these. */
    char *disk_name; /* NAME_SIZE bytes; "" while there is no file */
    int fd;          /* -1 unless the log is being written */
};

struct JxLogFiles {
    const JxFolderWriter *out;
    JxJournal *journal;
    GPtrArray *all;
    GHashTable *by_name;  /* while the journal is replayed */
    GHashTable *in_place; /* by id: an array of the logs that were IN_PLACE at the start */
};

/* In the writer's thread. A write that may change a log's name gets a stem in its bytes, and leaves
 * the log's name there. */

/* Each write opens the folder anew, since a job may have removed it. */
static int open_folder(const JxLogFiles *logs)
{
    mkdirat(logs->out->fd, JX_LOGS, 0777);
    return openat(logs->out->fd, JX_LOGS, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static bool is_gone(int folder, const char *name)
{
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0 && errno == ENOENT;
}

static void number_name(char *name, const char *stem, unsigned number)
{
    if (number == 1)
        snprintf(name, NAME_SIZE, "%s.log", stem);
    else
        snprintf(name, NAME_SIZE, "%s~%u.log", stem, number);
}

static int create_file(JxWrite *write)
{
    JxLogFile *log = write->target;
    JX_AUTO_FD int folder = open_folder(log->logs);
    for (unsigned number = 1; folder >= 0 && log->fd < 0; number++) {
        number_name(log->disk_name, write->bytes, number);
        log->fd = openat(folder, log->disk_name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (log->fd < 0 && errno != EEXIST)
            break;
    }
    if (log->fd < 0) {
        *log->disk_name = '\0';
        return errno;
    }
    memcpy(write->bytes, log->disk_name, NAME_SIZE);
    return 0;
}

/* With the stem "" the log keeps its name, unless it is gone. */
static int rename_file(JxWrite *write)
{
    JxLogFile *log = write->target;
    JX_AUTO_FD int folder = open_folder(log->logs);
    if (folder < 0)
        return errno;
    if (is_gone(folder, log->disk_name))
        *log->disk_name = '\0';
    char name[NAME_SIZE] = "";
    for (unsigned number = 1; *write->bytes && *log->disk_name && strcmp(name, log->disk_name) != 0;
         number++) {
        number_name(name, write->bytes, number);
        struct stat status;
        if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            continue;
        if (errno != ENOENT || renameat(folder, log->disk_name, folder, name) != 0)
            return errno;
        memcpy(log->disk_name, name, NAME_SIZE);
    }
    memcpy(write->bytes, log->disk_name, NAME_SIZE);
    return 0;
}

/* A log that cannot be removed does no harm. */
static int remove_file(JxWrite *write)
{
    const JxLogFile *log = write->target;
    JX_AUTO_FD int folder = open_folder(log->logs);
    unlinkat(folder, log->disk_name, 0);
    return rename_file(write);
}

static int write_file(JxWrite *write)
{
    JxLogFile *log = write->target;
    int error_number = log->fd < 0 ? 0 : jx_write_bytes(log->fd, write->bytes, write->length);
    if (error_number)
        jx_close(&log->fd);
    return error_number;
}

/* NFS reports a full disk only here. */
static int close_file(JxWrite *write)
{
    JxLogFile *log = write->target;
    int error_number = log->fd >= 0 && close(log->fd) != 0 ? errno : 0;
    log->fd = -1;
    return error_number;
}

/* In the loop */

static char *stem_of(const char *id)
{
    char *stem = g_strdup(id);
    if (strlen(stem) > MAX_STEM)
        *g_utf8_find_prev_char(stem, stem + MAX_STEM) = '\0';
    for (char *c = stem; *c; c++) {
        if (isascii(*c) && !g_ascii_isalnum(*c) && *c != '_' && (*c != '-' || c == stem))
            *c = c == stem ? '_' : '.';
    }
    return stem;
}

static json_t *path_of(const char *name)
{
    return name ? json_sprintf(JX_LOGS "/%s", name) : NULL;
}

static void list(const JxLogFile *log)
{
    jx_journal_append(log->logs->journal,
                      json_pack("{ssso}", "id", log->id, "log", path_of(log->name)));
}

/* `name` is NULL for a log that is gone. */
static void note_name(JxLogFile *log, const char *name)
{
    if (g_strcmp0(name, log->name) == 0)
        return;
    g_autofree char *was = log->name;
    log->name = g_strdup(name);
    if (was)
        jx_journal_append(log->logs->journal,
                          json_pack("{soso?}", "was", path_of(was), "now", path_of(name)));
    else
        list(log);
}

static void on_written(const JxWrite *write, int error_number)
{
    JxLogFile *log = write->target;
    if (!error_number || log->failure)
        return;
    g_autofree char *stem = stem_of(log->id);
    g_autofree char *path =
        g_strconcat(JX_LOGS "/", log->name ? log->name : stem, log->name ? "" : ".log", NULL);
    log->failure = jx_folder_writer_fail(log->logs->out, path, error_number);
}

static void on_named(const JxWrite *write, int error_number)
{
    if (error_number)
        on_written(write, error_number);
    else
        note_name(write->target, *write->bytes ? write->bytes : NULL);
}

/* `suffix` follows the id's stem. With NULL the stem is "". */
static void change_name(JxLogFile *log, int (*work)(JxWrite *write), const char *suffix)
{
    g_autofree char *stem = stem_of(log->id);
    char *bytes = g_malloc0(NAME_SIZE);
    if (suffix)
        snprintf(bytes, NAME_SIZE, "%s%s", stem, suffix);
    jx_writer_add(log->logs->out->writer, (JxWrite){work, log, bytes, NAME_SIZE, on_named});
}

static void set_id(JxLogFile *log, const char *id)
{
    char *copy = g_strdup(id);
    g_free(log->id);
    log->id = copy;
}

static JxLogFile *add_log(JxLogFiles *logs)
{
    JxLogFile *log = g_new(JxLogFile, 1);
    *log = (JxLogFile){.logs = logs, .disk_name = g_malloc0(NAME_SIZE), .fd = -1};
    g_ptr_array_add(logs->all, log);
    return log;
}

static void free_log(void *data)
{
    JxLogFile *log = data;
    jx_close(&log->fd);
    g_free(log->id);
    g_free(log->name);
    g_free(log->failure);
    g_free(log->disk_name);
    g_free(log);
}

JxLogFiles *jx_log_files_new(const JxFolderWriter *out)
{
    JxLogFiles *logs = g_new(JxLogFiles, 1);
    *logs = (JxLogFiles){
        .out = out,
        .all = g_ptr_array_new_with_free_func(free_log),
        .by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .in_place = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                          (GDestroyNotify)g_ptr_array_unref),
    };
    return logs;
}

void jx_log_files_free(JxLogFiles *logs)
{
    g_hash_table_unref(logs->by_name);
    g_hash_table_unref(logs->in_place);
    g_ptr_array_unref(logs->all);
    g_free(logs);
}

/* Only the last part of the path counts, since a job may have written to the journal. */
static char *name_in(const json_t *line, const char *key)
{
    const char *path = jx_json_string(line, key);
    return path ? g_path_get_basename(path) : NULL;
}

/* Takes the log with this name (or NULL) out of `by_name`, and leaves it without a name. */
static JxLogFile *take_name(JxLogFiles *logs, const char *name)
{
    JxLogFile *log = name ? g_hash_table_lookup(logs->by_name, name) : NULL;
    if (log) {
        g_hash_table_remove(logs->by_name, name);
        g_clear_pointer(&log->name, g_free);
    }
    return log;
}

JxLogFile *jx_log_files_replay(JxLogFiles *logs, const json_t *line)
{
    const char *id = jx_json_string(line, "id");
    g_autofree char *was = name_in(line, id ? "log" : "was");
    g_autofree char *now = name_in(line, id ? "log" : "now");
    JxLogFile *log = take_name(logs, was);
    take_name(logs, now);
    if (!now || (!log && !id))
        return NULL;
    log = log ? log : add_log(logs);
    if (id)
        set_id(log, id);
    log->name = g_steal_pointer(&now);
    g_hash_table_insert(logs->by_name, log->name, log);
    return log;
}

bool jx_log_files_open(JxLogFiles *logs, JxJournal *journal, GError **error)
{
    logs->journal = journal;
    g_hash_table_remove_all(logs->by_name);
    JX_AUTO_FD int folder = open_folder(logs);
    if (folder < 0)
        return jx_fail_errno(error, "cannot make the folder %s/" JX_LOGS, logs->out->path);
    for (guint i = 0; i < logs->all->len; i++) {
        JxLogFile *log = logs->all->pdata[i];
        if (log->name && is_gone(folder, log->name))
            note_name(log, NULL);
        g_strlcpy(log->disk_name, log->name ? log->name : "", NAME_SIZE);
        log->state = !log->name || strstr(log->name, EARLIER) ? MARKED_EARLIER : IN_PLACE;
        if (log->state == MARKED_EARLIER)
            continue;
        if (!g_hash_table_contains(logs->in_place, log->id))
            g_hash_table_insert(logs->in_place, g_strdup(log->id), g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(logs->in_place, log->id), log);
    }
    return true;
}

void jx_log_files_list(JxLogFiles *logs)
{
    for (guint i = 0; i < logs->all->len; i++) {
        if (jx_log_file_name(logs->all->pdata[i]))
            list(logs->all->pdata[i]);
    }
}

static void mark_earlier(JxLogFile *log)
{
    if (log->state != IN_PLACE)
        return;
    log->state = MARKED_EARLIER;
    change_name(log, rename_file, EARLIER);
}

void jx_log_files_mark_earlier(JxLogFiles *logs, bool (*chosen)(const char *id, void *data),
                               void *data)
{
    for (guint i = 0; i < logs->all->len; i++) {
        JxLogFile *log = logs->all->pdata[i];
        if (chosen(log->id, data))
            mark_earlier(log);
    }
}

void jx_log_files_remove_earlier(JxLogFiles *logs)
{
    for (guint i = 0; i < logs->all->len; i++) {
        JxLogFile *log = logs->all->pdata[i];
        if (log->state != CURRENT && log->name)
            change_name(log, remove_file, NULL);
    }
}

JxLogFile *jx_log_file_create(JxLogFiles *logs, const char *id)
{
    JxLogFile *log = add_log(logs);
    log->state = CURRENT;
    set_id(log, id);
    change_name(log, create_file, "");
    return log;
}

void jx_log_file_rename(JxLogFile *log, const char *id)
{
    log->state = CURRENT;
    set_id(log, id);
    const GPtrArray *others = g_hash_table_lookup(log->logs->in_place, id);
    for (guint i = 0; others && i < others->len; i++)
        mark_earlier(others->pdata[i]);
    change_name(log, rename_file, "");
}

void jx_log_file_write(JxLogFile *log, const char *bytes, size_t length)
{
    if (!log->failure)
        jx_writer_add(log->logs->out->writer,
                      (JxWrite){write_file, log, g_memdup2(bytes, length), length, on_written});
}

void jx_log_file_close(JxLogFile *log)
{
    jx_writer_add(log->logs->out->writer, (JxWrite){close_file, log, .done = on_written});
}

void jx_log_file_check(JxLogFile *log)
{
    change_name(log, rename_file, NULL);
}

const char *jx_log_file_name(const JxLogFile *log)
{
    return log->name;
}

const char *jx_log_file_error(const JxLogFile *log)
{
    return log->failure;
}
