/* The jobs' logs in the --out folder, and their names. "train/2" has train.2.log, and a log that
 * has had to give up that name becomes train.2~earlier.log. If a name is taken, "~2" is added, and
 * so on. The journal lists the logs; no other file is ever changed. */
#pragma once

#include "report/journal.h"

#define JX_LOGS "logs"

typedef struct JxLogFiles JxLogFiles;
/* Lasts as long as its JxLogFiles. */
typedef struct JxLogFile JxLogFile;

JxLogFiles *jx_log_files_new(const JxFolderWriter *out);
void jx_log_files_free(JxLogFiles *logs);
/* Reads a line of the journal. Gives the log that the line names, or NULL. */
JxLogFile *jx_log_files_replay(JxLogFiles *logs, const json_t *line);
/* After the last line: makes the logs folder, and looks which logs are still there. Blocks. */
bool jx_log_files_open(JxLogFiles *logs, JxJournal *journal, GError **error);

/* The functions below go through the writer. */

/* Lists all logs again, in a journal that has been cleared. */
void jx_log_files_list(JxLogFiles *logs);
/* Adds "~earlier" to the names of earlier runs' logs, for the ids for which `chosen` holds. */
void jx_log_files_mark_earlier(JxLogFiles *logs, bool (*chosen)(const char *id, void *data),
                               void *data);
/* Removes the logs of earlier runs. */
void jx_log_files_remove_earlier(JxLogFiles *logs);

/* An empty log, under the first name that is free. */
JxLogFile *jx_log_file_create(JxLogFiles *logs, const char *id);
/* Gives the log the name for this id, which the id's other logs give up. */
void jx_log_file_rename(JxLogFile *log, const char *id);
void jx_log_file_write(JxLogFile *log, const char *bytes, size_t length);
void jx_log_file_close(JxLogFile *log);
/* Looks whether the log is still there. */
void jx_log_file_check(JxLogFile *log);

/* These two tell what the writer has done so far. NULL for a log that is gone or not made yet. */
const char *jx_log_file_name(const JxLogFile *log);
/* Why the log is not whole, or NULL. */
const char *jx_log_file_error(const JxLogFile *log);
