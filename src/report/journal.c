#include "report/journal.h"

#include "base/files.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    VERSION = 1
};

struct JxJournal {
    const JxFolderWriter *out;
    char *run_id;
    char *failure;  /* why a line could not be written, or NULL */
    GQueue flushes; /* of Flush, in the writer's order */

    /* Only the writer's thread uses these, once the journal is open. */
    int fd;
    off_t length; /* of the whole lines */
    bool unsynced;
};

typedef struct {
    void (*done)(const char *failure, void *data);
    void *data;
} Flush;

/* In the writer's thread */

/* A job that empties the folder removes the journal too. The open descriptor still has the lines.
 */
static int replace_if_removed(JxJournal *journal)
{
    struct stat status;
    if (fstat(journal->fd, &status) != 0 || status.st_nlink > 0)
        return 0;
    int fd = openat(journal->out->fd, JX_JOURNAL, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    bool ok = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0;
    for (off_t at = 0; ok && at < journal->length;)
        ok = sendfile(fd, journal->fd, &at, journal->length - at) > 0;
    int error_number = ok && dup3(fd, journal->fd, O_CLOEXEC) >= 0 ? 0 : errno;
    jx_close(&fd);
    journal->unsynced = true;
    return error_number;
}

static int write_line(JxWrite *write)
{
    JxJournal *journal = write->target;
    /* This also writes over the half of a line that a full disk or a crash has left. */
    lseek(journal->fd, journal->length, SEEK_SET);
    int error_number = jx_write_bytes(journal->fd, write->bytes, write->length);
    if (!error_number)
        journal->length += (off_t)write->length;
    journal->unsynced = true;
    return error_number;
}

static int write_first_line(JxWrite *write)
{
    JxJournal *journal = write->target;
    if (ftruncate(journal->fd, 0) != 0)
        return errno;
    journal->length = 0;
    return write_line(write);
}

static int check_file(JxWrite *write)
{
    return replace_if_removed(write->target);
}

static int sync_file(JxWrite *write)
{
    JxJournal *journal = write->target;
    int error_number = replace_if_removed(journal);
    if (!error_number && journal->unsynced && fdatasync(journal->fd) != 0)
        return errno;
    journal->unsynced = false;
    return error_number;
}

/* In the loop */

static void on_written(const JxWrite *write, int error_number)
{
    JxJournal *journal = write->target;
    if (error_number && !journal->failure)
        journal->failure = jx_folder_writer_fail(journal->out, JX_JOURNAL, error_number);
}

/* Takes over `line`. */
static JxWrite write_of(JxJournal *journal, int (*work)(JxWrite *write), json_t *line)
{
    g_autofree char *text = jx_json_dump(line, JSON_COMPACT | JSON_REAL_PRECISION(15));
    json_decref(line);
    return (JxWrite){work, journal, g_strconcat(text, "\n", NULL), strlen(text) + 1, on_written};
}

static json_t *run_line(const JxJournal *journal)
{
    return json_pack("{siss}", "version", VERSION, "run", journal->run_id);
}

void jx_journal_append(JxJournal *journal, json_t *line)
{
    jx_writer_add(journal->out->writer, write_of(journal, write_line, line));
}

void jx_journal_clear(JxJournal *journal)
{
    jx_writer_add(journal->out->writer, write_of(journal, write_first_line, run_line(journal)));
}

static void on_flushed(const JxWrite *write, int error_number)
{
    JxJournal *journal = write->target;
    on_written(write, error_number);
    g_autofree Flush *flush = g_queue_pop_head(&journal->flushes);
    flush->done(journal->failure, flush->data);
}

void jx_journal_flush(JxJournal *journal, bool sync, void (*done)(const char *failure, void *data),
                      void *data)
{
    g_queue_push_tail(&journal->flushes, g_memdup2(&(Flush){done, data}, sizeof(Flush)));
    jx_writer_add(journal->out->writer,
                  (JxWrite){sync ? sync_file : check_file, journal, .done = on_flushed});
}

/* Opening */

/* A line that a crash has spoilt is passed over, and its job runs again. */
static bool read_lines(JxJournal *journal, void (*replay)(const json_t *line, void *data),
                       void *data, GError **error)
{
    const char *folder = journal->out->path;
    FILE *file = fdopen(fcntl(journal->fd, F_DUPFD_CLOEXEC, 0), "r");
    if (!file)
        return jx_fail_errno(error, "cannot read %s/" JX_JOURNAL, folder);
    g_autofree char *text = NULL;
    size_t capacity = 0;
    bool ok = true;
    for (ssize_t length; ok && (length = getline(&text, &capacity, file)) > 0;) {
        if (text[length - 1] != '\n')
            break;
        json_auto_t *line = json_loadb(text, length, 0, NULL);
        if (jx_json_string(line, "run") && jx_json_integer(line, "version") == VERSION) {
            g_free(journal->run_id);
            journal->run_id = g_strdup(jx_json_string(line, "run"));
        } else if (journal->run_id) {
            replay(line, data);
        } else {
            ok = jx_fail(error, JX_ERROR_INVALID,
                         "%s/" JX_JOURNAL " is damaged, or from another version of jobexec; choose "
                         "another --out folder, or empty this one",
                         folder);
        }
        journal->length += length;
    }
    if (ok && ferror(file))
        ok = jx_fail_errno(error, "cannot read %s/" JX_JOURNAL, folder);
    fclose(file);
    return ok;
}

static bool open_and_lock(JxJournal *journal, GError **error)
{
    const JxFolderWriter *out = journal->out;
    journal->fd = openat(out->fd, JX_JOURNAL, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (journal->fd < 0)
        return jx_fail_errno(error, "cannot write %s/" JX_JOURNAL, out->path);
    if (flock(journal->fd, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno != EWOULDBLOCK)
        return jx_fail_errno(error, "cannot lock %s/" JX_JOURNAL, out->path);
    return jx_fail(error, JX_ERROR_CONFLICT,
                   "%s is in use by another run; wait for it, or choose another --out folder",
                   out->path);
}

/* Not through the writer, so that a folder that cannot be written is refused before any job. */
static bool start_run(JxJournal *journal, GError **error)
{
    g_free(journal->run_id);
    journal->run_id = jx_random_hex(32);
    JxWrite write = write_of(journal, write_line, run_line(journal));
    g_autofree char *bytes = write.bytes;
    errno = write_line(&write);
    return !errno || jx_fail_errno(error, "cannot write %s/" JX_JOURNAL, journal->out->path);
}

JxJournal *jx_journal_open(const JxFolderWriter *out, JxJournalMode mode,
                           void (*replay)(const json_t *line, void *data), void *data,
                           GError **error)
{
    JxJournal *journal = g_memdup2(&(JxJournal){.out = out, .fd = -1}, sizeof(JxJournal));
    bool ok;
    if (mode == JX_JOURNAL_READ) {
        journal->fd = openat(out->fd, JX_JOURNAL, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
        ok = journal->fd >= 0
                 ? read_lines(journal, replay, data, error)
                 : errno == ENOENT || jx_fail_errno(error, "cannot read %s/" JX_JOURNAL, out->path);
    } else {
        ok = open_and_lock(journal, error) && read_lines(journal, replay, data, error) &&
             ((mode == JX_JOURNAL_CONTINUE && journal->run_id) || start_run(journal, error));
    }
    if (!ok)
        g_clear_pointer(&journal, jx_journal_free);
    return journal;
}

void jx_journal_free(JxJournal *journal)
{
    if (!journal)
        return;
    /* A forked child that has not closed the descriptor yet must not keep the lock. */
    if (journal->fd >= 0)
        flock(journal->fd, LOCK_UN);
    jx_close(&journal->fd);
    g_queue_clear_full(&journal->flushes, g_free);
    g_free(journal->run_id);
    g_free(journal->failure);
    g_free(journal);
}

const char *jx_journal_run_id(const JxJournal *journal)
{
    return journal->run_id;
}
