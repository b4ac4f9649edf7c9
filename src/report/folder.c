#include "report/folder.h"

#include "base/files.h"
#include "base/text.h"
#include "report/html.h"
#include "report/logs.h"
#include "report/results.h"
#include "report/results_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* A job that took less is cheaper to run again after a power cut than to wait for the disk. */
    WORTH_A_SYNC_MS = 1000,
    FIRST_REPORTS_MS = 250,
    /* Larger reports are rewritten less often, so that their upkeep is the same for each job. */
    REPORTS_PAUSE_FACTOR = 30, /* times what writing them took */
    MAX_REPORTS_PAUSE_MS = 30000,
    MAX_NAMED_JOBS = 5,
};

/* results.csv comes before these. report.json is last, so whoever waits for it finds the others. */
static const struct {
    const char *name;
    void (*write)(FILE *file, const JxReport *report);
} reports[] = {
    {JX_REPORT_HTML, jx_report_write_html},
    {"junit.xml", jx_report_write_junit},
    {"report.json", jx_report_write_json},
};

/* A success of an earlier run. */
typedef struct {
    char *id, *fingerprint;
    char *line;     /* of the journal, as text, which takes less memory */
    JxLogFile *log; /* or NULL */
} Success;

struct JxFolderJob {
    JxFolder *folder;
    JxOutcome *outcome;
    JxLogFile *log; /* NULL only for a kept job */
    bool has_run;
    JxFolderDone done; /* for the step that is under way */
    void *data;
};

struct JxFolder {
    JxFolderWriter out;
    JxFolderMode mode;
    JxFolderEvents events;
    void *data;
    JxJournal *journal;
    JxLogFiles *logs;
    JxResultsFile results;
    GPtrArray *jobs;

    /* The earlier successes. A leg can be found by its fingerprint even after a new leg has taken
     * its id, since it may have another number now. */
    GHashTable *by_fingerprint;
    GHashTable *by_id; /* only those that no job of this run has replaced or kept */
    bool has_replaced_earlier, could_not_run_one;
    char *added_name, *added_text; /* see jx_folder_add_file() */

    enum {
        REPORTS_IDLE,
        REPORTS_WRITING,
        REPORTS_OUTDATED, /* they are being written, and must then be written again */
    } reports_state;
    JxReport report;    /* the one that is being written */
    size_t next_report; /* an index of `reports` */
    gint64 reports_began_ms, next_reports_ms;
    JxSource *reports_due;
    void (*closed)(void *data); /* set by jx_folder_close() */
};

static void set_log(JxOutcome *outcome, const JxLogFile *log)
{
    g_free(outcome->log);
    outcome->log = g_strdup(log ? jx_log_file_name(log) : NULL);
}

/* Reports */

/* In the writer's thread. The bytes are the file's name, a NUL, and its content. */
static int replace_file(JxWrite *write)
{
    size_t start = strlen(write->bytes) + 1;
    return jx_folder_writer_replace(write->target, write->bytes, write->bytes + start,
                                    write->length - start);
}

static void write_next_report(JxFolder *folder);
static void begin_reports(void *data);

static void on_report_written(const JxWrite *write, int error_number)
{
    JxFolder *folder = write->data;
    if (error_number) {
        g_free(
            jx_folder_writer_fail(&folder->out, reports[folder->next_report].name, error_number));
    } else if (++folder->next_report < G_N_ELEMENTS(reports)) {
        write_next_report(folder);
        return;
    }
    jx_report_clear(&folder->report);
    gint64 took = jx_now() - folder->reports_began_ms;
    folder->next_reports_ms = jx_now() + MIN(took * REPORTS_PAUSE_FACTOR, MAX_REPORTS_PAUSE_MS);
    bool outdated = folder->reports_state == REPORTS_OUTDATED;
    folder->reports_state = REPORTS_IDLE;
    if (outdated)
        jx_folder_update_reports(folder);
    else if (folder->closed)
        folder->closed(folder->data);
}

/* `name` is for replace_file(), or NULL. */
static void render(const JxFolder *folder, const char *name,
                   void (*write_report)(FILE *file, const JxReport *report), JxWrite *write)
{
    FILE *file = open_memstream(&write->bytes, &write->length);
    if (name)
        fprintf(file, "%s%c", name, '\0');
    write_report(file, &folder->report);
    /* Like all our allocations, this one is not expected to fail. */
    if (ferror(file) || fclose(file) != 0)
        g_error("no memory for a report");
}

/* One at a time, so that only one is in memory. */
static void write_next_report(JxFolder *folder)
{
    JxWrite write = {replace_file, &folder->out, .done = on_report_written, .data = folder};
    render(folder, reports[folder->next_report].name, reports[folder->next_report].write, &write);
    jx_writer_add(folder->out.writer, write);
}

static void on_results_written(const JxWrite *write, int error_number)
{
    JxFolder *folder = write->data;
    if (error_number) {
        g_free(jx_folder_writer_fail(&folder->out, JX_RESULTS_CSV, error_number));
    } else if (folder->report.finished && !g_str_equal(folder->results.name, JX_RESULTS_CSV)) {
        g_autofree char *text = g_strdup_printf(
            "%s/" JX_RESULTS_CSV " is not as jobexec wrote it, so it stays, and the table is %s/%s",
            folder->out.path, folder->out.path, folder->results.name);
        folder->events.warning(text, folder->data);
    }
    folder->next_report = 0;
    write_next_report(folder);
}

static void warn_of_removed_logs(const JxFolder *folder)
{
    g_autoptr(GString) ids = g_string_new(NULL);
    guint count = 0;
    for (guint i = 0; i < folder->jobs->len; i++) {
        const JxFolderJob *job = folder->jobs->pdata[i];
        if (!job->outcome->log && !jx_folder_write_error(job) && ++count <= MAX_NAMED_JOBS + 1)
            jx_append_item(ids, ", ", count <= MAX_NAMED_JOBS ? job->outcome->id : "...");
    }
    if (!count)
        return;
    g_autofree char *text = g_strdup_printf(
        "warning: the log%s of %u job%s %s been removed from %s/" JX_LOGS ": %s", jx_plural(count),
        count, jx_plural(count), count == 1 ? "has" : "have", folder->out.path, ids->str);
    folder->events.warning(text, folder->data);
}

/* The journal is on the disk now, and each log has the name that the reports give. */
static void on_ready_for_reports(const char *failure, void *data)
{
    JxFolder *folder = data;
    for (guint i = 0; i < folder->jobs->len; i++) {
        const JxFolderJob *job = folder->jobs->pdata[i];
        set_log(job->outcome, job->log);
    }
    bool last = folder->closed && folder->reports_state == REPORTS_WRITING;
    if (last)
        warn_of_removed_logs(folder);
    folder->report = folder->events.report(last, folder->data);
    JxWrite write = {.done = on_results_written, .data = folder};
    render(folder, NULL, jx_report_write_csv, &write);
    jx_results_file_write(&folder->results, folder->journal, write);
}

static void begin_reports(void *data)
{
    JxFolder *folder = data;
    folder->reports_state = REPORTS_WRITING;
    folder->reports_began_ms = jx_now();
    jx_journal_flush(folder->journal, true, on_ready_for_reports, folder);
}

void jx_folder_update_reports(JxFolder *folder)
{
    gint64 wait = folder->closed ? 0 : MAX(folder->next_reports_ms - jx_now(), 0);
    if (folder->reports_state != REPORTS_IDLE)
        folder->reports_state = REPORTS_OUTDATED;
    else
        jx_after(&folder->reports_due, wait, begin_reports, folder);
}

void jx_folder_close(JxFolder *folder, bool tidy, void (*closed)(void *data))
{
    if (tidy && folder->mode == JX_FOLDER_REPLACE)
        jx_log_files_remove_earlier(folder->logs);
    for (guint i = 0; i < folder->jobs->len; i++) {
        const JxFolderJob *job = folder->jobs->pdata[i];
        if (job->log)
            jx_log_file_check(job->log);
    }
    folder->closed = closed;
    jx_folder_update_reports(folder);
}

/* Replacing an earlier run */

static void on_added_file_written(const JxWrite *write, int error_number)
{
    JxFolder *folder = write->data;
    if (error_number)
        g_free(jx_folder_writer_fail(&folder->out, folder->added_name, error_number));
}

static void write_added_file(JxFolder *folder)
{
    if (!folder->added_name || !folder->has_replaced_earlier)
        return;
    char *bytes = g_strdup_printf("%s%c%s", folder->added_name, '\0', folder->added_text);
    size_t length = strlen(folder->added_name) + 1 + strlen(folder->added_text);
    jx_writer_add(folder->out.writer, (JxWrite){replace_file, &folder->out, bytes, length,
                                                on_added_file_written, folder});
}

void jx_folder_add_file(JxFolder *folder, const char *name, const char *text)
{
    folder->added_name = g_strdup(name);
    folder->added_text = g_strdup(text);
    write_added_file(folder);
}

static bool is_replaced(const char *id, void *data)
{
    const JxFolder *folder = data;
    return folder->mode == JX_FOLDER_REPLACE || folder->events.is_selected(id, folder->data);
}

/* All jobs of the run lose their earlier successes at once. Otherwise --resume, after this run is
 * cut short, would keep successes from before it. */
static void replace_earlier_run(JxFolder *folder)
{
    folder->has_replaced_earlier = true;
    if (folder->mode == JX_FOLDER_REPLACE) {
        jx_journal_clear(folder->journal);
        jx_log_files_list(folder->logs);
        jx_results_file_list(&folder->results, folder->journal);
    }
    GHashTableIter successes;
    g_hash_table_iter_init(&successes, folder->by_id);
    for (void *id; g_hash_table_iter_next(&successes, &id, NULL);) {
        if (!is_replaced(id, folder))
            continue;
        if (folder->mode == JX_FOLDER_SELECTED)
            jx_journal_append(folder->journal, json_pack("{ss}", "id", (char *)id));
        g_hash_table_iter_remove(&successes);
    }
    jx_log_files_mark_earlier(folder->logs, is_replaced, folder);
    write_added_file(folder);
}

bool jx_folder_could_run_all(const JxFolder *folder)
{
    return folder->has_replaced_earlier && !folder->could_not_run_one;
}

/* Jobs */

static void append_success(JxFolder *folder, JxOutcome *outcome, const JxLogFile *log)
{
    set_log(outcome, log);
    jx_journal_append(folder->journal, jx_outcome_to_journal(outcome));
}

static JxOutcome *outcome_of(const Success *success)
{
    json_auto_t *line = json_loads(success->line, 0, NULL);
    return jx_outcome_from_journal(line);
}

JxOutcome *jx_folder_find(const JxFolder *folder, const char *fingerprint)
{
    const Success *success = g_hash_table_lookup(folder->by_fingerprint, fingerprint);
    return success ? outcome_of(success) : NULL;
}

void jx_folder_each_success(const JxFolder *folder, JxOutcomeVisitor visit, void *data)
{
    GHashTableIter successes;
    g_hash_table_iter_init(&successes, folder->by_fingerprint);
    for (void *success; g_hash_table_iter_next(&successes, NULL, &success);) {
        g_autoptr(JxOutcome) outcome = outcome_of(success);
        if (outcome)
            visit(outcome, data);
    }
}

static JxFolderJob *add_job(JxFolder *folder, JxOutcome *outcome, JxLogFile *log)
{
    JxFolderJob *job = g_memdup2(&(JxFolderJob){folder, outcome, log}, sizeof(JxFolderJob));
    g_ptr_array_add(folder->jobs, job);
    return job;
}

void jx_folder_keep(JxFolder *folder, JxOutcome *outcome)
{
    const Success *success = g_hash_table_lookup(folder->by_fingerprint, outcome->fingerprint);
    if (g_hash_table_lookup(folder->by_id, success->id) == success)
        g_hash_table_remove(folder->by_id, success->id);
    g_hash_table_remove(folder->by_id, outcome->id);
    add_job(folder, outcome, success->log);
    if (success->log)
        jx_log_file_rename(success->log, outcome->id);
    if (!g_str_equal(success->id, outcome->id))
        append_success(folder, outcome, success->log);
}

static void on_step_done(const char *failure, void *data)
{
    const JxFolderJob *job = data;
    job->done(jx_folder_write_error(job) ? jx_folder_write_error(job) : failure, job->data);
}

static void on_log_made(const char *failure, void *data)
{
    JxFolderJob *job = data;
    /* The journal's line for the new log takes back the earlier success. */
    bool had_succeeded = g_hash_table_contains(job->folder->by_id, job->outcome->id);
    jx_journal_flush(job->folder->journal, had_succeeded, on_step_done, job);
}

JxFolderJob *jx_folder_start(JxFolder *folder, JxOutcome *outcome, JxFolderDone ready, void *data)
{
    JxFolderJob *job = add_job(folder, outcome, jx_log_file_create(folder->logs, outcome->id));
    job->done = ready;
    job->data = data;
    jx_journal_flush(folder->journal, false, on_log_made, job);
    return job;
}

void jx_folder_write(JxFolderJob *job, const char *bytes, size_t length)
{
    jx_log_file_write(job->log, bytes, length);
}

void jx_folder_running(JxFolderJob *job)
{
    if (job->has_run)
        return;
    job->has_run = true;
    if (!job->folder->has_replaced_earlier)
        replace_earlier_run(job->folder);
    g_hash_table_remove(job->folder->by_id, job->outcome->id);
    jx_log_file_rename(job->log, job->outcome->id);
}

const char *jx_folder_write_error(const JxFolderJob *job)
{
    return job->log ? jx_log_file_error(job->log) : NULL;
}

void jx_folder_end(JxFolderJob *job)
{
    jx_log_file_close(job->log);
    job->folder->could_not_run_one |= !job->has_run && job->outcome->result == JX_RESULT_FAILURE;
    const Success *success = g_hash_table_lookup(job->folder->by_id, job->outcome->id);
    if (success) {
        g_autoptr(JxOutcome) earlier = outcome_of(success);
        append_success(job->folder, earlier, success->log);
    }
}

static void on_log_closed(const char *failure, void *data)
{
    JxFolderJob *job = data;
    if (failure || jx_folder_write_error(job)) {
        on_step_done(failure, job);
        return;
    }
    append_success(job->folder, job->outcome, job->log);
    jx_journal_flush(job->folder->journal, job->outcome->duration_ms >= WORTH_A_SYNC_MS,
                     on_step_done, job);
}

void jx_folder_save(JxFolderJob *job, JxFolderDone saved, void *data)
{
    jx_folder_running(job);
    jx_log_file_close(job->log);
    job->done = saved;
    job->data = data;
    jx_journal_flush(job->folder->journal, false, on_log_closed, job);
}

/* Opening the folder */

static void free_success(void *data)
{
    Success *success = data;
    g_free(success->id);
    g_free(success->fingerprint);
    g_free(success->line);
    g_free(success);
}

static void forget(JxFolder *folder, const Success *success)
{
    if (!success)
        return;
    g_hash_table_remove(folder->by_id, success->id);
    g_hash_table_remove(folder->by_fingerprint, success->fingerprint);
}

static void replay(const json_t *line, void *data)
{
    JxFolder *folder = data;
    jx_results_file_replay(&folder->results, line);
    JxLogFile *log = jx_log_files_replay(folder->logs, line);
    const char *id = jx_json_string(line, "id"), *fingerprint = jx_json_string(line, "fingerprint");
    if (id)
        forget(folder, g_hash_table_lookup(folder->by_id, id));
    if (!id || !fingerprint || !jx_json_is(line, "result", jx_result_name(JX_RESULT_SUCCESS)))
        return;
    forget(folder, g_hash_table_lookup(folder->by_fingerprint, fingerprint));
    Success *success = g_new(Success, 1);
    *success =
        (Success){g_strdup(id), g_strdup(fingerprint), jx_json_dump(line, JSON_COMPACT), log};
    g_hash_table_insert(folder->by_id, success->id, success);
    g_hash_table_insert(folder->by_fingerprint, success->fingerprint, success);
}

static bool exists(const JxFolder *folder, const char *name)
{
    struct stat status;
    return fstatat(folder->out.fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool open_for_writing(JxFolder *folder, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(reports); i++) {
        if (exists(folder, reports[i].name) && !exists(folder, JX_JOURNAL))
            return jx_fail(error, JX_ERROR_INVALID,
                           "%s/%s is not from a run of jobexec, and would be replaced; move it, or "
                           "choose another --out folder",
                           folder->out.path, reports[i].name);
    }
    JxJournalMode mode =
        folder->mode == JX_FOLDER_REPLACE ? JX_JOURNAL_NEW_RUN : JX_JOURNAL_CONTINUE;
    folder->journal = jx_journal_open(&folder->out, mode, replay, folder, error);
    if (!folder->journal || !jx_log_files_open(folder->logs, folder->journal, error))
        return false;
    /* If this run were killed early, an earlier run's report would pass for its own. */
    for (size_t i = 0; i < G_N_ELEMENTS(reports) && folder->mode != JX_FOLDER_RESUME; i++)
        unlinkat(folder->out.fd, reports[i].name, 0);
    if (folder->mode != JX_FOLDER_RESUME)
        jx_results_file_remove(&folder->results);
    folder->next_reports_ms = jx_now() + FIRST_REPORTS_MS;
    jx_folder_update_reports(folder);
    return true;
}

JxFolder *jx_folder_open(const char *path, JxFolderMode mode, const JxFolderEvents *events,
                         void *data, GError **error)
{
    g_autoptr(JxFolder) folder = g_new(JxFolder, 1);
    *folder = (JxFolder){
        .out = {g_strdup(path), -1, jx_writer_new(events->progressed, data), events->failed, data},
        .mode = mode,
        .events = *events,
        .data = data,
        .logs = jx_log_files_new(&folder->out),
        .results = {&folder->out},
        .jobs = g_ptr_array_new_with_free_func(g_free),
        .by_fingerprint = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_success),
        .by_id = g_hash_table_new(g_str_hash, g_str_equal),
        .has_replaced_earlier = mode == JX_FOLDER_RESUME,
    };
    if (mode != JX_FOLDER_PEEK && !jx_make_folder(path, error))
        return NULL;
    folder->out.fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok;
    if (folder->out.fd < 0)
        ok = (mode == JX_FOLDER_PEEK && errno == ENOENT) ||
             jx_fail_errno(error, "cannot open the folder %s", path);
    else if (mode == JX_FOLDER_PEEK)
        ok = (folder->journal =
                  jx_journal_open(&folder->out, JX_JOURNAL_READ, replay, folder, error));
    else
        ok = open_for_writing(folder, error);
    return ok ? g_steal_pointer(&folder) : NULL;
}

void jx_folder_free(JxFolder *folder)
{
    if (!folder)
        return;
    jx_source_clear(&folder->reports_due);
    /* A write that is stuck in the kernel still uses the folder. */
    if (!jx_writer_free(folder->out.writer))
        return;
    jx_report_clear(&folder->report);
    jx_journal_free(folder->journal);
    jx_log_files_free(folder->logs);
    g_ptr_array_unref(folder->jobs);
    g_hash_table_unref(folder->by_id);
    g_hash_table_unref(folder->by_fingerprint);
    jx_close(&folder->out.fd);
    g_free(folder->out.path);
    g_free(folder->added_name);
    g_free(folder->added_text);
    g_free(folder);
}

const char *jx_folder_run_id(const JxFolder *folder)
{
    return jx_journal_run_id(folder->journal);
}

size_t jx_folder_backlog(const JxFolder *folder)
{
    return jx_writer_backlog(folder->out.writer);
}

gint64 jx_folder_stalled_ms(const JxFolder *folder)
{
    return jx_writer_stalled_ms(folder->out.writer);
}

void jx_folder_abandon(JxFolder *folder)
{
    jx_writer_abandon(folder->out.writer);
}
