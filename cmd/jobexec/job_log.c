#include "job_log.h"

#include "base/files.h"
#include "session/session.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 64 * 1024,
    POLL_MS = 50,
};

static void seek_last_lines(int log, gint64 count)
{
    char chunk[CHUNK_BYTES];
    off_t size = lseek(log, 0, SEEK_END);
    if (count == 0)
        return;
    /* A newline in the last byte starts no line. */
    for (off_t end = size - 1; end > 0;) {
        off_t start = MAX(end - CHUNK_BYTES, 0);
        for (ssize_t i = pread(log, chunk, end - start, start); i > 0; i--) {
            if (chunk[i - 1] == '\n' && --count == 0) {
                lseek(log, start + i, SEEK_SET);
                return;
            }
        }
        end = start;
    }
    lseek(log, 0, SEEK_SET);
}

/* Gives 0, or the exit code after a failure. */
static int copy_rest(int log, const char *path, GError **error)
{
    char chunk[CHUNK_BYTES];
    ssize_t length;
    while ((length = read(log, chunk, sizeof chunk)) > 0) {
        for (ssize_t done = 0; done < length;) {
            ssize_t count = write(STDOUT_FILENO, chunk + done, length - done);
            if (count >= 0)
                done += count;
            else if (errno == EAGAIN)
                poll(&(struct pollfd){STDOUT_FILENO, POLLOUT}, 1, -1);
            else if (errno == EPIPE)
                return JX_EXIT_SIGNAL + SIGPIPE;
            else
                return jx_fail_errno(error, "cannot write to stdout") ? 0 : JX_EXIT_FAILURE;
        }
    }
    return length == 0 || jx_fail_errno(error, "cannot read %s", path) ? 0 : EXIT_FAILURE;
}

static bool check_has_log(JxHistory *history, const JxSummary *job, GError **error)
{
    const char *id = job->of[JX_FIELD_ID];
    g_autofree char *command = g_strndup(id, JX_ID_LENGTH);
    g_autofree char *whole_log = jx_log_path(command);
    bool is_there = access(whole_log, F_OK) == 0;
    if (!is_there && !jx_summary_is(job, JX_FIELD_MODE, JX_MODE_SUBMITTED))
        return jx_fail(error, JX_ERROR_NOT_FOUND,
                       "%s has no log: it was not submitted, so its output went to its caller", id);
    if (!is_there)
        return jx_fail(error, JX_ERROR_NOT_FOUND, "the log of %s has been removed", id);
    g_autofree char *prefix = g_strconcat(id, "/", NULL);
    for (guint i = 0; id[JX_ID_LENGTH] && i < history->summaries->all->len; i++) {
        const JxSummary *other = history->summaries->all->pdata[i];
        if (g_str_has_prefix(other->of[JX_FIELD_ID], prefix))
            return jx_fail(error, JX_ERROR_INVALID, "%s is a group of jobs; name one, such as %s",
                           id, other->of[JX_FIELD_ID]);
    }
    return true;
}

int jx_copy_job_log(JxHistory *history, const char *id, gint64 tail, bool follows, GError **error)
{
    const JxSummary *job = jx_history_find(history, id, error);
    if (!job || !check_has_log(history, job, error))
        return EXIT_FAILURE;
    g_autofree char *path = jx_log_path(id);
    JX_AUTO_FD int log = open(path, O_RDONLY | O_CLOEXEC);
    if (log >= 0 && tail >= 0)
        seek_last_lines(log, tail);
    /* The state is read before the log, which is whole once the job has ended. */
    for (; job; job = jx_history_find(history, id, error)) {
        /* A job within a command has no file until its first output. */
        if (log < 0)
            log = open(path, O_RDONLY | O_CLOEXEC);
        int code = log >= 0 || errno != ENOENT ? copy_rest(log, path, error) : 0;
        if (code || !follows || jx_summary_has_ended(job))
            return code;
        /* With no events asked for, this tells only that the reader has left. */
        if (poll(&(struct pollfd){STDOUT_FILENO}, 1, POLL_MS) > 0)
            return JX_EXIT_SIGNAL + SIGPIPE;
    }
    return EXIT_FAILURE;
}
