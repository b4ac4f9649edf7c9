#include "record/prune.h"

#include "base/files.h"
#include "base/tree.h"
#include "record/history.h"
#include "record/state_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    MOST_COMMANDS = 10000,
    MOST_LOG_BYTES = 1 << 30,
    HOUR_MS = 3600 * 1000,
    DAY_MS = 24 * HOUR_MS,
};

static gint64 ms_since(gint64 instant_ms)
{
    return MAX((g_get_real_time() / 1000) - instant_ms, 0);
}

static gint64 age_of(const JxSummary *command)
{
    return ms_since(jx_summary_number(command, JX_FIELD_ENDED));
}

static bool add_usage(JxWalkEntry *entry, void *data, GError **error)
{
    JxUsage *usage = data;
    const struct stat *status = &entry->status;
    /* This walk itself reads the folders. */
    time_t used = MAX(status->st_mtime, S_ISREG(status->st_mode) ? status->st_atime : 0);
    usage->bytes += S_ISREG(status->st_mode) ? status->st_size : 0;
    usage->unused_ms = MIN(usage->unused_ms, ms_since((gint64)used * 1000));
    return true;
}

JxUsage jx_usage_of(const char *path)
{
    JxUsage usage = {.unused_ms = G_MAXINT64};
    jx_walk((JxFileAt){AT_FDCWD, path}, path, add_usage, &usage, NULL);
    return usage;
}

/* Reads the history file into `ended`, and sets *is_dropped for each of its commands. */
static bool prune_records(JxPruning *pruning, JxHistory *ended, bool **is_dropped, GError **error)
{
    g_autofree char *path = JX_STATE_PATH("history");
    JX_AUTO_FD int lock = pruning->dry_run ? -1 : jx_lock_history(true);
    if (!pruning->dry_run && lock < 0)
        return errno == ENOENT || jx_fail_errno(error, "cannot lock %s", path);
    if (!jx_history_read_ended(ended, error))
        return false;
    const GPtrArray *all = ended->summaries->all;
    g_autoptr(GString) kept = g_string_new(NULL);
    *is_dropped = g_new0(bool, all->len);
    for (guint i = 0; i < all->len; i++) {
        size_t start = kept->len;
        jx_summary_append_line(kept, all->pdata[i]);
        if (all->len - i <= MOST_COMMANDS && age_of(all->pdata[i]) < pruning->age_ms)
            continue;
        (*is_dropped)[i] = true;
        pruning->records.count++;
        pruning->records.bytes += (gint64)(kept->len - start);
        g_string_truncate(kept, start);
    }
    return pruning->dry_run || !pruning->records.count ||
           g_file_set_contents_full(path, kept->str, (gssize)kept->len,
                                    G_FILE_SET_CONTENTS_CONSISTENT, 0600, error);
}

static bool remove_logs(JxPruning *pruning, const char *path, gint64 bytes, GError **error)
{
    if (access(path, F_OK) != 0)
        return true;
    pruning->logs.count++;
    pruning->logs.bytes += bytes;
    return pruning->dry_run || jx_remove_tree(path, error);
}

/* A process that was killed at the wrong moment leaves files of a command that has no summary. */
static bool remove_strays(JxPruning *pruning, const char *name, const JxHistory *live,
                          const JxHistory *ended, GError **error)
{
    g_autofree char *folder = JX_STATE_PATH(name);
    g_autoptr(GPtrArray) names = jx_list_folder((JxFileAt){AT_FDCWD, folder});
    for (guint i = 0; names && i < names->len; i++) {
        g_autofree char *id = g_strndup(names->pdata[i], JX_ID_LENGTH);
        if (!jx_is_job_id(id) || g_hash_table_contains(live->summaries->by_id, id) ||
            g_hash_table_contains(ended->summaries->by_id, id))
            continue;
        g_autofree char *path = JX_STATE_PATH(name, names->pdata[i]);
        JxUsage usage = jx_usage_of(path);
        if (usage.unused_ms > DAY_MS && !remove_logs(pruning, path, usage.bytes, error))
            return false;
    }
    return true;
}

bool jx_prune_history(JxPruning *pruning, GError **error)
{
    g_autoptr(JxHistory) live = jx_history_new();
    g_autoptr(JxHistory) ended = jx_history_new();
    g_autofree bool *is_dropped = NULL;
    if (!jx_history_read_live(live, error) || !prune_records(pruning, ended, &is_dropped, error))
        return false;
    gint64 total = 0;
    for (guint i = is_dropped ? ended->summaries->all->len : 0; i-- > 0;) {
        const JxSummary *command = ended->summaries->all->pdata[i];
        g_autofree char *path = JX_STATE_PATH("jobs", command->of[JX_FIELD_ID]);
        gint64 bytes = jx_usage_of(path).bytes;
        total += bytes;
        /* However large a log is, its user gets a day to read it. */
        if ((is_dropped[i] || (total > MOST_LOG_BYTES && age_of(command) > DAY_MS)) &&
            !remove_logs(pruning, path, bytes, error))
            return false;
    }
    return remove_strays(pruning, "jobs", live, ended, error) &&
           remove_strays(pruning, "live", live, ended, error);
}

void jx_prune_history_if_due(void)
{
    /* The lock file's time is that of the last such pruning. It is set first, which keeps the
     * processes that come meanwhile from doing the same. */
    g_autofree char *path = JX_STATE_PATH("history.lock");
    struct stat status;
    if (stat(path, &status) == 0 && ms_since((gint64)status.st_mtime * 1000) > HOUR_MS &&
        utimensat(AT_FDCWD, path, NULL, 0) == 0)
        jx_prune_history(&(JxPruning){JX_HISTORY_MS}, NULL);
}
