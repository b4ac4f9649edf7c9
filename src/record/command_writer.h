/* Writes the files of one command's record. A write that fails is not reported, since the state
 * folder must never stop a foreground job. */
#pragma once

#include "record/state_folder.h"

typedef struct JxCommandWriter JxCommandWriter;

typedef enum {
    JX_WRITE_FIRST,  /* creates and locks the live file, with the command's summary */
    JX_WRITE_ANEW,   /* the same, in place of an earlier file whose lock a keeper has */
    JX_WRITE_OWN,    /* a later summary of the command */
    JX_WRITE_JOBS,   /* summaries of its jobs */
    JX_WRITE_COMMIT, /* has git asked for the current folder's commit; takes no lines */
    JX_WRITE_LAST,   /* moves this summary, if there is one, to the history; frees the writer */
} JxCommandWrite;

/* The thread of `folder` does the writing. With NULL, each write blocks. */
JxCommandWriter *jx_command_writer_new(JxStateFolder *folder, const char *id);
void jx_command_write(JxCommandWriter *writer, JxCommandWrite what, const char *lines);
/* JX_WRITE_FIRST for a writer with no thread, which does report a failure. */
bool jx_command_writer_create(JxCommandWriter *writer, const char *line, GError **error);
/* In place of JX_WRITE_FIRST: goes on in the live file that another process has locked. */
void jx_command_writer_adopt(JxCommandWriter *writer, int lock);
/* The locked live file, once all writes so far are done. -1 if there is none, or they are slow. */
int jx_command_writer_lock(JxCommandWriter *writer);
