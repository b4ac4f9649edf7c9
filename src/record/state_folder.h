/* The files of the records, in $XDG_STATE_HOME/jobexec/active. Whoever sees to a record holds a
 * shared lock on its file, so a file with no lock is abandoned, whichever namespace its owner was
 * in.
 *
 * The folder may be slow, missing, read-only or full. So a thread does the writing, and a failure
 * only means that a later command has the engine's labels alone to go by. */
#pragma once

#include "base/json.h"

typedef struct JxStateFolder JxStateFolder;
typedef struct JxRecordFile JxRecordFile;

JxStateFolder *jx_state_folder_new(void);
/* After all of its files. Waits two seconds at most for what is still to be written. */
void jx_state_folder_free(JxStateFolder *folder);

JxRecordFile *jx_record_file_open(JxStateFolder *folder, const char *id);
/* Appends a line. The last whole line is the record. */
void jx_record_file_write(JxRecordFile *file, const char *line);
void jx_record_file_close(JxRecordFile *file, bool remove);

/* These two block. */

/* The abandoned records of this user and machine, in their stored form. */
json_t *jx_abandoned_records(void);
bool jx_record_is_abandoned(const char *id);
