/* The files of the records, in $XDG_STATE_HOME/jobexec/active. Whoever sees to a record holds a
 * shared lock on its file, so a file with no lock is abandoned, whichever namespace its owner was
 * in.
 *
 * The folder may be slow, missing, read-only or full. So a thread does the writing, and a failure
 * only means that a later command has the engine's labels alone to go by. */
#pragma once

#include "base/json.h"
#include "base/loop.h"

#define JX_STATE_PATH(...) g_build_filename(g_get_user_state_dir(), "jobexec", __VA_ARGS__, NULL)

typedef struct JxStateFolder JxStateFolder;
typedef struct JxRecordFile JxRecordFile;

JxStateFolder *jx_state_folder_new(void);
/* After all of its files. Waits as jx_state_folder_wait() does. */
void jx_state_folder_free(JxStateFolder *folder);
/* Has the folder's thread call `work`, after all that it was given before. */
void jx_state_folder_run(JxStateFolder *folder, JxCallback work, void *data);
/* Waits until the thread has done all that it was given. False if that takes over 2 s, and then
 * at once until the thread gets on. */
bool jx_state_folder_wait(JxStateFolder *folder);

/* Opens a private file for appending, and makes its folders if need be. Blocks. */
int jx_open_to_append(const char *path, int flags);

JxRecordFile *jx_record_file_open(JxStateFolder *folder, const char *id);
/* Appends a line. The last whole line is the record. */
void jx_record_file_write(JxRecordFile *file, const char *line);
void jx_record_file_close(JxRecordFile *file, bool remove);

/* These two block. */

/* The abandoned records of this user and machine, in their stored form. NULL if the folder takes
 * over half a second, which leaves them to a later command. */
json_t *jx_abandoned_records(void);
bool jx_record_is_abandoned(const char *id);
