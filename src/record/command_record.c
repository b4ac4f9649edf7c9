#include "record/command_record.h"

#include "base/files.h"
#include "base/owner.h"
#include "base/text.h"
#include "base/worktree.h"
#include "record/command_writer.h"
#include "record/history.h"
#include "record/state_folder.h"

#include <string.h>

#define WAITING "waiting for "
#define PULLING "pulling "

enum {
    LONGEST_FIELD = 1000,   /* characters, in all but an id */
    ACCEPT_LIMIT_MS = 5000, /* an engine that does not answer must not keep `submit` */
    GATHER_MS = 20,         /* the lines of many short jobs are written together */
    EXIT_REFUSED = 125,
};

/* The summary of the command, or of a job that has begun and not ended. It owns its fields. */
typedef struct {
    JxSummary summary;
    gint64 since; /* its start by jx_now(), or 0 */
} Entry;

struct JxCommandRecord {
    JxStateFolder *folder; /* NULL for a submitted command */
    JxCommandWriter *writer;
    JxCancelSocket *cancels;
    bool has_begun_job, has_noted_commit, is_handed_over;

    Entry own;
    GHashTable *jobs;        /* of Entry, by id */
    GPtrArray *used_devices; /* of all jobs so far */
    GString *own_line;       /* as it was last written */
    GString *job_lines;      /* that are still to be written */
    JxSource *flush;

    /* Until a submitted command is accepted. */
    void (*accepted)(void *data);
    void *data;
    bool has_started_all;
    JxSource *accept_limit;
};

/* Entries */

static void set(Entry *entry, JxField field, const char *text)
{
    char *value = text && *text ? jx_printable(text) : NULL;
    if (value && field != JX_FIELD_ID && g_utf8_strlen(value, -1) > LONGEST_FIELD)
        *g_utf8_offset_to_pointer(value, LONGEST_FIELD) = '\0';
    g_free((char *)entry->summary.of[field]);
    entry->summary.of[field] = value;
}

static void set_number(Entry *entry, JxField field, gint64 number)
{
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, number);
    set(entry, field, text);
}

static void entry_clear(Entry *entry)
{
    for (JxField field = 0; field < JX_FIELD_COUNT; field++)
        g_free((char *)entry->summary.of[field]);
}

static void entry_free(void *entry)
{
    entry_clear(entry);
    g_free(entry);
}

static Entry queued_job(const JxCommandRecord *record, const char *job, const char *name)
{
    Entry entry = {0};
    g_autofree char *id = g_strconcat(record->own.summary.of[JX_FIELD_ID], "/", job, NULL);
    set(&entry, JX_FIELD_ID, id);
    set(&entry, JX_FIELD_STATE, jx_state_name(JX_STATE_QUEUED));
    set(&entry, JX_FIELD_NAME, name);
    return entry;
}

static Entry *entry_of(JxCommandRecord *record, const char *job)
{
    if (!record || record->is_handed_over)
        return NULL;
    return job ? g_hash_table_lookup(record->jobs, job) : &record->own;
}

static void add_devices(GPtrArray *all, const char *devices)
{
    g_auto(GStrv) names = g_strsplit(devices ? devices : "", " ", 0);
    for (char **name = names; *name; name++) {
        if (!g_ptr_array_find_with_equal_func(all, *name, g_str_equal, NULL))
            g_ptr_array_add(all, g_strdup(*name));
    }
}

static void set_devices(Entry *entry, GPtrArray *names)
{
    g_autoptr(GString) text = g_string_new(NULL);
    jx_sort_strings(names);
    for (guint i = 0; i < names->len; i++)
        jx_append_item(text, " ", names->pdata[i]);
    set(entry, JX_FIELD_DEVICES, text->str);
}

/* Saving */

/* A command holds the cards of its jobs, and waits for what any of them waits for. False if one of
 * them may still be on its way to a queue. */
static bool sum_up_jobs(JxCommandRecord *record)
{
    g_autoptr(GPtrArray) devices = g_ptr_array_new_with_free_func(g_free);
    const char *reason = NULL;
    bool are_placed = true;
    GHashTableIter jobs;
    g_hash_table_iter_init(&jobs, record->jobs);
    for (Entry *job; g_hash_table_iter_next(&jobs, NULL, (void **)&job);) {
        const char *const *of = job->summary.of;
        add_devices(devices, of[JX_FIELD_DEVICES]);
        reason = reason ? reason : of[JX_FIELD_REASON];
        are_placed &= job->since || of[JX_FIELD_DEVICES] || of[JX_FIELD_REASON];
    }
    /* Until a job has begun, the command may wait for something itself. */
    if (record->has_begun_job) {
        set_devices(&record->own, devices);
        set(&record->own, JX_FIELD_REASON, reason);
    }
    return are_placed;
}

static void flush_jobs(JxCommandRecord *record)
{
    if (record->job_lines->len)
        jx_command_write(record->writer, JX_WRITE_JOBS, record->job_lines->str);
    g_string_truncate(record->job_lines, 0);
}

static void accept_now(void *data)
{
    JxCommandRecord *record = data;
    jx_source_clear(&record->accept_limit);
    if (record->accepted)
        record->accepted(record->data);
    record->accepted = NULL;
}

static void flush(void *data)
{
    JxCommandRecord *record = data;
    jx_source_clear(&record->flush);
    if (jx_summary_has_ended(&record->own.summary))
        return;
    bool are_placed = sum_up_jobs(record);
    flush_jobs(record);
    g_autoptr(GString) line = g_string_new(NULL);
    jx_summary_append_line(line, &record->own.summary);
    if (!g_string_equal(line, record->own_line))
        jx_command_write(record->writer, JX_WRITE_OWN,
                         g_string_assign(record->own_line, line->str)->str);
    if (record->has_started_all && are_placed)
        accept_now(record);
}

static void save(JxCommandRecord *record, const Entry *entry)
{
    bool is_own = entry == &record->own;
    if (!is_own)
        jx_summary_append_line(record->job_lines, &entry->summary);
    if (is_own || !record->flush)
        jx_after(&record->flush, is_own || record->accepted ? 0 : GATHER_MS, flush, record);
}

/* The record's life */

/* Takes over `own`. */
static JxCommandRecord *record_new(JxRecords *records, const JxCommandStart *start, Entry own)
{
    JxStateFolder *folder = start->accepted ? NULL : jx_records_folder(records);
    JxCommandRecord *record = g_new(JxCommandRecord, 1);
    *record = (JxCommandRecord){
        .folder = folder,
        .writer = jx_command_writer_new(folder, start->id),
        .cancels =
            start->cancel ? jx_cancel_socket_new(start->id, start->cancel, start->data) : NULL,
        .own = own,
        .jobs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free),
        .used_devices = g_ptr_array_new_with_free_func(g_free),
        .own_line = g_string_new(NULL),
        .job_lines = g_string_new(NULL),
        .accepted = start->accepted,
        .data = start->data,
    };
    set(&record->own, JX_FIELD_OWNER, jx_owner_self());
    return record;
}

static void record_free(JxCommandRecord *record, const char *last_line)
{
    jx_source_clear(&record->flush);
    jx_source_clear(&record->accept_limit);
    jx_command_write(record->writer, JX_WRITE_LAST, last_line);
    g_clear_pointer(&record->cancels, jx_cancel_socket_free);
    entry_clear(&record->own);
    g_hash_table_unref(record->jobs);
    g_ptr_array_unref(record->used_devices);
    g_string_free(record->own_line, TRUE);
    g_string_free(record->job_lines, TRUE);
    g_free(record);
}

JxCommandRecord *jx_command_record_new(JxRecords *records, const JxCommandStart *start,
                                       GError **error)
{
    Entry own = {0};
    set(&own, JX_FIELD_ID, start->id);
    set(&own, JX_FIELD_STATE, jx_state_name(JX_STATE_QUEUED));
    set_number(&own, JX_FIELD_SUBMITTED, g_get_real_time() / 1000);
    set(&own, JX_FIELD_COMMAND, start->command);
    set(&own, JX_FIELD_MODE, start->accepted ? JX_MODE_SUBMITTED : JX_MODE_FOREGROUND);
    set(&own, JX_FIELD_NAME, start->name);
    JxCommandRecord *record = record_new(records, start, own);
    jx_summary_append_line(record->own_line, &record->own.summary);
    if (record->folder) {
        jx_command_write(record->writer, JX_WRITE_FIRST, record->own_line->str);
    } else if (jx_command_writer_create(record->writer, record->own_line->str, error)) {
        jx_after(&record->accept_limit, ACCEPT_LIMIT_MS, accept_now, record);
    } else {
        record_free(record, NULL);
        return NULL;
    }
    return record;
}

void jx_command_record_close(JxCommandRecord *record)
{
    if (!record)
        return;
    const JxSummary *summary = &record->own.summary;
    bool is_refused =
        record->accepted && jx_summary_number(summary, JX_FIELD_EXIT_CODE) == EXIT_REFUSED;
    if (is_refused)
        jx_remove_live_files(summary->of[JX_FIELD_ID]);
    else
        accept_now(record);
    flush_jobs(record);
    jx_summary_append_line(g_string_truncate(record->own_line, 0), summary);
    record_free(record, is_refused || record->is_handed_over ? NULL : record->own_line->str);
}

void jx_command_record_give_up(JxCommandRecord *record, JxJobState state, int exit_code)
{
    JxStateFolder *folder = record ? record->folder : NULL;
    jx_command_record_end(record, NULL, state, exit_code, "its clean-up was left to the keeper");
    jx_command_record_close(record);
    if (folder)
        jx_state_folder_wait(folder);
}

int jx_command_record_lock(const JxCommandRecord *record)
{
    return record ? jx_command_writer_lock(record->writer) : -1;
}

char *jx_command_record_hand_over(JxCommandRecord *record, int *lock)
{
    if (!record)
        return NULL;
    jx_command_record_running(record, NULL);
    flush(record);
    int live = jx_command_record_lock(record);
    if (live < 0)
        return NULL;
    g_clear_pointer(&record->cancels, jx_cancel_socket_free);
    record->is_handed_over = true;
    *lock = live;
    return g_strdup(record->own_line->str);
}

static Entry running_entry(const JxSummary *summary)
{
    Entry entry = {.since = jx_now() - jx_summary_duration(summary)};
    for (JxField field = 0; field < JX_FIELD_COUNT; field++)
        set(&entry, field, summary->of[field]);
    return entry;
}

JxCommandRecord *jx_command_record_resume(JxRecords *records, const JxCommandStart *start,
                                          const char *device)
{
    g_autoptr(JxHistory) history = jx_history_new();
    jx_history_read_live(history, NULL);
    for (guint i = 0; i < history->summaries->all->len; i++) {
        const JxSummary *summary = history->summaries->all->pdata[i];
        const char *const *of = summary->of;
        g_autoptr(GPtrArray) devices = g_ptr_array_new_with_free_func(g_free);
        add_devices(devices, of[JX_FIELD_DEVICES]);
        if (jx_summary_state(summary) != JX_STATE_RUNNING ||
            !jx_summary_is(summary, JX_FIELD_COMMAND, start->command) || !of[JX_FIELD_OWNER] ||
            !jx_owner_is_dead(of[JX_FIELD_OWNER]) ||
            !g_ptr_array_find_with_equal_func(devices, device, g_str_equal, NULL))
            continue;
        JxCommandStart same = {of[JX_FIELD_ID], .cancel = start->cancel, .data = start->data};
        JxCommandRecord *record = record_new(records, &same, running_entry(summary));
        jx_summary_append_line(record->own_line, &record->own.summary);
        jx_command_write(record->writer, JX_WRITE_ANEW, record->own_line->str);
        return record;
    }
    return NULL;
}

JxCommandRecord *jx_command_record_adopt(JxRecords *records, const char *summary, int lock,
                                         JxCancel cancel, void *data)
{
    g_autoptr(JxSummaries) summaries = jx_summaries_new();
    const JxSummary *given =
        summary ? jx_summaries_parse(summaries, g_strdup(summary), strlen(summary)) : NULL;
    if (!given || lock < 0)
        return NULL;
    Entry own = running_entry(given);
    set(&own, JX_FIELD_MODE, JX_MODE_RESERVATION);
    JxCommandStart start = {given->of[JX_FIELD_ID], .cancel = cancel, .data = data};
    JxCommandRecord *record = record_new(records, &start, own);
    jx_command_writer_adopt(record->writer, lock);
    flush(record);
    return record;
}

/* What happens to the command and its jobs */

void jx_command_record_note_commit(JxCommandRecord *record)
{
    if (!record || record->has_noted_commit)
        return;
    record->has_noted_commit = true;
    jx_command_write(record->writer, JX_WRITE_COMMIT, NULL);
}

void jx_command_record_accept(JxCommandRecord *record)
{
    if (!record || !record->accepted || record->has_started_all)
        return;
    record->has_started_all = true;
    flush(record);
}

bool jx_command_record_is_awaited(const JxCommandRecord *record)
{
    return record && record->accepted;
}

/* The command itself is in a queue or past it, so none of its jobs needs to be waited for. */
static void save_progress(JxCommandRecord *record, const Entry *entry)
{
    record->has_started_all |= entry == &record->own;
    save(record, entry);
}

void jx_command_record_queue(JxCommandRecord *record, const char *job, const char *name,
                             const char *awaited)
{
    if (!record)
        return;
    Entry entry = queued_job(record, job, name);
    g_autofree char *reason = g_strconcat(WAITING, awaited, NULL);
    set(&entry, JX_FIELD_REASON, reason);
    save(record, &entry);
    entry_clear(&entry);
}

void jx_command_record_begin(JxCommandRecord *record, const char *job, const char *name)
{
    if (!record || entry_of(record, job))
        return;
    Entry entry = queued_job(record, job, name);
    record->has_begun_job = true;
    g_hash_table_insert(record->jobs, g_strdup(job), g_memdup2(&entry, sizeof entry));
    save(record, &entry);
}

void jx_command_record_notice(JxCommandRecord *record, const char *job, const char *text)
{
    Entry *entry = entry_of(record, job);
    /* A job may pull its image while it waits for cards, which matters more. */
    if (!entry || !(g_str_has_prefix(text, WAITING) ||
                    (g_str_has_prefix(text, PULLING) && !entry->summary.of[JX_FIELD_REASON] &&
                     !entry->since)))
        return;
    /* The notice goes on to say who holds the cards, which soon ceases to be true. */
    const char *end = strstr(text, ": ");
    g_autofree char *reason = g_strndup(text, end ? (size_t)(end - text) : strlen(text));
    set(entry, JX_FIELD_REASON, reason);
    save_progress(record, entry);
}

void jx_command_record_rename(JxCommandRecord *record, const char *name)
{
    Entry *entry = entry_of(record, NULL);
    if (!entry)
        return;
    set(entry, JX_FIELD_NAME, name);
    save(record, entry);
}

void jx_command_record_devices(JxCommandRecord *record, const char *job, const char *const *names)
{
    Entry *entry = entry_of(record, job);
    if (!entry)
        return;
    g_autofree char *devices = names ? g_strjoinv(" ", (char **)names) : NULL;
    set(entry, JX_FIELD_DEVICES, devices);
    set(entry, JX_FIELD_REASON, NULL);
    if (job)
        add_devices(record->used_devices, devices);
    save_progress(record, entry);
}

void jx_command_record_image(JxCommandRecord *record, const char *job, const char *id)
{
    Entry *entry = entry_of(record, job);
    if (!entry)
        return;
    set(entry, JX_FIELD_IMAGE, id);
    save(record, entry);
}

/* The fields are saved with the job's next state. */
static void set_code(Entry *entry, const char *stamp)
{
    json_auto_t *code = json_object();
    jx_worktree_describe(code, stamp);
    set(entry, JX_FIELD_COMMIT, jx_json_string(code, "commit"));
    set(entry, JX_FIELD_DIRTY, jx_json_true(code, "dirty") ? "true" : "false");
}

void jx_command_record_code(JxCommandRecord *record, const char *job, const char *stamp)
{
    Entry *entry = entry_of(record, job);
    if (!entry || !stamp) {
        jx_command_record_note_commit(record);
        return;
    }
    set_code(entry, stamp);
    if (!record->has_noted_commit)
        set_code(&record->own, stamp);
    record->has_noted_commit = true;
}

static void start_clock(Entry *entry)
{
    if (entry->since)
        return;
    entry->since = jx_now();
    set(entry, JX_FIELD_STATE, jx_state_name(JX_STATE_RUNNING));
    set_number(entry, JX_FIELD_STARTED, g_get_real_time() / 1000);
}

void jx_command_record_running(JxCommandRecord *record, const char *job)
{
    Entry *entry = entry_of(record, job);
    if (!entry)
        return;
    start_clock(&record->own);
    start_clock(entry);
    set(entry, JX_FIELD_REASON, NULL);
    save_progress(record, entry);
}

void jx_command_record_output(JxCommandRecord *record, const char *job, const char *bytes,
                              size_t length)
{
    const Entry *entry = record && !record->folder ? entry_of(record, job) : NULL;
    if (!entry)
        return;
    /* The file is not kept open, since thousands of jobs may run. */
    g_autofree char *path = jx_log_path(entry->summary.of[JX_FIELD_ID]);
    JX_AUTO_FD int fd = jx_open_to_append(path, 0);
    jx_write_all(fd, bytes, length, path, NULL);
}

void jx_command_record_end(JxCommandRecord *record, const char *job, JxJobState state,
                           int exit_code, const char *reason)
{
    Entry *entry = entry_of(record, job);
    if (!entry)
        return;
    set(entry, JX_FIELD_STATE, jx_state_name(state));
    set(entry, JX_FIELD_REASON, reason);
    set_number(entry, JX_FIELD_ENDED, g_get_real_time() / 1000);
    if (exit_code >= 0)
        set_number(entry, JX_FIELD_EXIT_CODE, exit_code);
    if (entry->since)
        set_number(entry, JX_FIELD_DURATION, jx_now() - entry->since);
    if (!job && record->used_devices->len)
        set_devices(entry, record->used_devices);
    save(record, entry);
    if (job)
        g_hash_table_remove(record->jobs, job);
}
