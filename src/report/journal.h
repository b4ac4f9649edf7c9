/* The journal of the --out folder: a file of JSON lines, which is also the folder's lock.
 * docs/reports.md gives the format. */
#pragma once

#include "base/json.h"
#include "report/folder_writer.h"

/* Not hidden, so that whatever removes or copies the visible files takes it along. */
#define JX_JOURNAL "jobexec.journal"

typedef struct JxJournal JxJournal;

typedef enum {
    JX_JOURNAL_READ,
    JX_JOURNAL_CONTINUE,
    JX_JOURNAL_NEW_RUN, /* the run gets a new id */
} JxJournalMode;

/* Calls `replay` for each line after the first. Blocks. */
JxJournal *jx_journal_open(const JxFolderWriter *out, JxJournalMode mode,
                           void (*replay)(const json_t *line, void *data), void *data,
                           GError **error);
void jx_journal_free(JxJournal *journal);
const char *jx_journal_run_id(const JxJournal *journal);

/* The functions below go through the writer. They report errors with jx_folder_writer_fail(). */

/* Takes over `line`. */
void jx_journal_append(JxJournal *journal, json_t *line);
/* Removes all lines but the first. */
void jx_journal_clear(JxJournal *journal);
/* Calls back when all that was added to the writer before is done. The lines then outlast the
 * process, and with `sync` the machine too. `failure` is NULL, or says why a line is missing. */
void jx_journal_flush(JxJournal *journal, bool sync, void (*done)(const char *failure, void *data),
                      void *data);
