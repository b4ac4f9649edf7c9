#include "record/history.h"

#include "base/files.h"
#include "base/owner.h"
#include "base/text.h"
#include "base/tree.h"
#include "record/commit.h"
#include "record/state_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define EXIT_KILLED "125"

enum {
    LIVE_TAIL_BYTES = 64 * 1024, /* holds the last summary, whose fields are bounded */
    POLL_US = 50 * 1000,
};

/* How far a file has been read. */
typedef struct {
    ino_t inode;
    off_t offset;
} Position;

char *jx_log_path(const char *id)
{
    g_autofree char *command = g_strndup(id, JX_ID_LENGTH);
    g_autofree char *name = id[JX_ID_LENGTH]
                                ? g_compute_checksum_for_string(G_CHECKSUM_SHA256, id, -1)
                                : g_strdup("log");
    return JX_STATE_PATH("jobs", command, name);
}

char *jx_commit_path(const char *id)
{
    g_autofree char *name = g_strconcat(id, ".git", NULL);
    return JX_STATE_PATH("live", name);
}

/* Writing */

bool jx_append_lines(int fd, const char *lines, GError **error)
{
    off_t end = lseek(fd, 0, SEEK_END);
    if (jx_write_all(fd, lines, strlen(lines), "the job's record", error))
        return true;
    /* A line that is cut off would spoil the next one too. */
    G_GNUC_UNUSED int ignored = ftruncate(fd, end);
    return false;
}

int jx_lock_history(bool waits)
{
    g_autofree char *path = JX_STATE_PATH("history.lock");
    int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd >= 0 && TEMP_FAILURE_RETRY(flock(fd, LOCK_EX | (waits ? 0 : LOCK_NB))) != 0)
        jx_close(&fd);
    return fd;
}

void jx_remove_live_files(const char *id)
{
    g_autofree char *live = JX_STATE_PATH("live", id);
    g_autofree char *commit = jx_commit_path(id);
    unlink(live);
    unlink(commit);
}

void jx_move_to_history(const char *line)
{
    g_autoptr(JxSummaries) summaries = jx_summaries_new();
    JxSummary *summary = jx_summaries_parse(summaries, g_strdup(line), strlen(line));
    if (!summary)
        return;
    const char *id = summary->of[JX_FIELD_ID];
    g_autofree char *live = JX_STATE_PATH("live", id);
    g_autofree char *commit = jx_commit_path(id);
    JX_AUTO_FD int lock = jx_lock_history(false);
    /* Another reader may have moved it already. */
    if (lock < 0 || access(live, F_OK) != 0 || !jx_read_commit(commit, summaries, summary))
        return;
    g_autoptr(GString) complete = g_string_new(NULL);
    jx_summary_append_line(complete, summary);
    g_autofree char *path = JX_STATE_PATH("history");
    JX_AUTO_FD int fd = jx_open_to_append(path, 0);
    /* A power cut may have left the line before without its end. */
    char last;
    if (pread(fd, &last, 1, lseek(fd, 0, SEEK_END) - 1) == 1 && last != '\n')
        g_string_prepend_c(complete, '\n');
    if (jx_append_lines(fd, complete->str, NULL))
        jx_remove_live_files(id);
}

/* Reading */

JxHistory *jx_history_new(void)
{
    JxHistory history = {jx_summaries_new(),
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return g_memdup2(&history, sizeof history);
}

void jx_history_free(JxHistory *history)
{
    jx_summaries_free(history->summaries);
    g_hash_table_unref(history->positions);
    g_free(history);
}

static JxSummary *known(const JxHistory *history, const char *id)
{
    return g_hash_table_lookup(history->summaries->by_id, id);
}

static int open_to_read(const char *path)
{
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* Reads the new lines among the last `limit` bytes. A file that is missing has none. */
static bool read_news(JxHistory *history, int fd, const char *path, off_t limit, GError **error)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return errno == ENOENT || jx_fail_errno(error, "cannot read %s", path);
    Position *position = g_hash_table_lookup(history->positions, path);
    if (!position)
        g_hash_table_insert(history->positions, g_strdup(path), position = g_new0(Position, 1));
    if (position->inode != status.st_ino || position->offset > status.st_size)
        *position = (Position){status.st_ino};
    off_t length = MIN(status.st_size - position->offset, limit), start = status.st_size - length;
    g_autofree char *text = g_malloc(length + 1);
    ssize_t count = pread(fd, text, length, start);
    if (count < 0)
        return jx_fail_errno(error, "cannot read %s", path);
    const char *end = memrchr(text, '\n', count);
    if (end) {
        position->offset = start + (end + 1 - text);
        jx_summaries_parse(history->summaries, g_steal_pointer(&text), count);
    }
    return true;
}

static void fail_unfinished(JxHistory *history, JxSummary *summary, const char *reason)
{
    summary->of[JX_FIELD_STATE] = jx_state_name(JX_STATE_FAILURE);
    summary->of[JX_FIELD_REASON] = reason;
    summary->of[JX_FIELD_EXIT_CODE] = EXIT_KILLED;
    jx_summaries_set(history->summaries, summary, JX_FIELD_ENDED,
                     g_strdup_printf("%" G_GINT64_FORMAT, g_get_real_time() / 1000));
}

static const char *cause_of_death(const JxSummary *summary)
{
    const char *owner = summary->of[JX_FIELD_OWNER];
    if (owner && jx_owner_is_of_earlier_boot(owner))
        return "the machine was rebooted before it ended";
    return jx_summary_is(summary, JX_FIELD_MODE, JX_MODE_FOREGROUND)
               ? "jobexec was killed, or could not write down the result"
               : "its keeper was killed before it ended";
}

/* Sets *is_there if the command has a live file. */
static bool read_live_file(JxHistory *history, const char *id, bool *is_there, GError **error)
{
    g_autofree char *path = JX_STATE_PATH("live", id);
    JX_AUTO_FD int fd = open_to_read(path);
    /* The lock comes first: whatever is read after it is the owner's last word. */
    bool has_no_owner = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0;
    *is_there = fd >= 0;
    if (!read_news(history, fd, path, LIVE_TAIL_BYTES, error))
        return false;
    JxSummary *summary = fd >= 0 ? known(history, id) : NULL;
    if (!summary)
        return true;
    g_autofree char *commit = jx_commit_path(id);
    if (!summary->of[JX_FIELD_DIRTY])
        jx_read_commit(commit, history->summaries, summary);
    if (!has_no_owner)
        return true;
    if (!jx_summary_has_ended(summary))
        fail_unfinished(history, summary, cause_of_death(summary));
    g_autoptr(GString) line = g_string_new(NULL);
    jx_summary_append_line(line, summary);
    jx_move_to_history(line->str);
    return true;
}

bool jx_history_read_live(JxHistory *history, GError **error)
{
    g_autofree char *path = JX_STATE_PATH("live");
    g_autoptr(GPtrArray) ids = jx_list_folder((JxFileAt){AT_FDCWD, path});
    if (!ids)
        return errno == ENOENT || jx_fail_errno(error, "cannot read %s", path);
    for (guint i = 0; i < ids->len; i++) {
        bool is_there;
        if (jx_is_job_id(ids->pdata[i]) &&
            !read_live_file(history, ids->pdata[i], &is_there, error))
            return false;
    }
    return true;
}

bool jx_history_read_ended(JxHistory *history, GError **error)
{
    g_autofree char *path = JX_STATE_PATH("history");
    JX_AUTO_FD int fd = open_to_read(path);
    return read_news(history, fd, path, G_MAXINT, error);
}

static void read_jobs_file(JxHistory *history, const char *command)
{
    g_autofree char *path = JX_STATE_PATH("jobs", command, "jobs");
    JX_AUTO_FD int fd = open_to_read(path);
    read_news(history, fd, path, G_MAXINT, NULL);
}

static void complete_job(JxHistory *history, JxSummary *job, const JxSummary *command)
{
    for (const JxField *field = (JxField[]){JX_FIELD_COMMAND, JX_FIELD_MODE, JX_FIELD_OWNER,
                                            JX_FIELD_COMMIT, JX_FIELD_DIRTY, JX_FIELD_SUBMITTED, 0};
         *field; field++)
        job->of[*field] = job->of[*field] ? job->of[*field] : command->of[*field];
    if (jx_summary_has_ended(command) && !jx_summary_has_ended(job))
        fail_unfinished(history, job, command->of[JX_FIELD_REASON]);
}

void jx_history_read_jobs(JxHistory *history, const JxSummary *command)
{
    const GPtrArray *all = history->summaries->all;
    guint first = all->len;
    read_jobs_file(history, command->of[JX_FIELD_ID]);
    for (guint i = first; i < all->len; i++)
        complete_job(history, all->pdata[i], command);
}

const JxSummary *jx_history_find(JxHistory *history, const char *id, GError **error)
{
    g_autofree char *command_id = g_strndup(id, jx_is_job_id(id) ? JX_ID_LENGTH : 0);
    const JxSummary *command = known(history, command_id);
    bool is_live;
    if (*command_id && !(command && jx_summary_has_ended(command)) &&
        (!read_live_file(history, command_id, &is_live, error) ||
         (!is_live && !jx_history_read_ended(history, error))))
        return NULL;
    command = known(history, command_id);
    if (command && !id[JX_ID_LENGTH])
        return command;

    g_autofree char *shown = jx_printable(id);
    if (!command) {
        jx_fail(error, JX_ERROR_NOT_FOUND, "there is no job '%s'; `jobexec jobs -a` lists the ids",
                shown);
        return NULL;
    }
    read_jobs_file(history, command_id);
    JxSummary *job = known(history, id);
    if (job)
        complete_job(history, job, command);
    else
        jx_fail(error, JX_ERROR_NOT_FOUND, "there is no job '%s'; `jobexec jobs %s` lists the ids",
                shown, command_id);
    return job;
}

bool jx_history_find_all(JxHistory *history, char *const *ids, GError **error)
{
    if (!*ids)
        return jx_fail(error, JX_ERROR_INVALID, "name a job by its id; `jobexec jobs` lists them");
    while (*ids && jx_history_find(history, *ids, error))
        ids++;
    return !*ids;
}

const JxSummary *jx_history_await(JxHistory *history, const char *id, GError **error)
{
    const JxSummary *summary = jx_history_find(history, id, error);
    /* A command that is resumed gets a new file, with a new lock. */
    while (summary && !jx_summary_has_ended(summary) && !id[JX_ID_LENGTH]) {
        g_autofree char *path = JX_STATE_PATH("live", id);
        JX_AUTO_FD int fd = open_to_read(path);
        bool is_locked = TEMP_FAILURE_RETRY(flock(fd, LOCK_SH)) == 0;
        summary = jx_history_find(history, id, error);
        if (summary && !jx_summary_has_ended(summary) && !is_locked) {
            jx_fail(error, JX_ERROR_FAILED, "the record of %s was removed before it ended", id);
            return NULL;
        }
    }
    /* A job within a command has no lock of its own. */
    while (summary && !jx_summary_has_ended(summary)) {
        g_usleep(POLL_US);
        summary = jx_history_find(history, id, error);
    }
    return summary;
}
