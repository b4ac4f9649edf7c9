/* The --out folder: its lock, its logs, and the journal from which a run is resumed. The journal
 * also says which files are ours; no other is ever changed. */
#pragma once

#include "report/outcome.h"

#include <stdio.h>

#define JX_REPORT_JSON "report.json"
#define JX_REPORT_JUNIT "junit.xml"
#define JX_REPORT_HTML "report.html"

typedef struct JxFolder JxFolder;

typedef enum {
    JX_FOLDER_FRESH,  /* removes what an earlier run wrote */
    JX_FOLDER_RESUME, /* goes on from it */
    JX_FOLDER_PEEK,   /* only reads it: call nothing below but jx_folder_restore() */
} JxFolderMode;

JxFolder *jx_folder_open(const char *path, JxFolderMode mode, GError **error);
void jx_folder_free(JxFolder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxFolder, jx_folder_free)

/* Random, and kept by --resume. */
const char *jx_folder_run_id(const JxFolder *folder);

/* Hands over the outcome of an earlier success with this fingerprint, or NULL. If
 * the job has another id now, save the outcome again. */
JxOutcome *jx_folder_restore(JxFolder *folder, const char *fingerprint);
/* A job starts: whatever was known of this id no longer counts. Gives the descriptor of an empty
 * log and its name, or -1. */
int jx_folder_start_log(JxFolder *folder, const char *id, char **name, GError **error);
/* Once this returns, the outcome outlasts the process; after jx_folder_sync(), the machine too. */
bool jx_folder_save(JxFolder *folder, const JxOutcome *outcome, GError **error);
bool jx_folder_sync(JxFolder *folder, GError **error);

/* Replaces one of the reports, atomically. */
bool jx_folder_publish(JxFolder *folder, const char *name, void (*write)(FILE *, const void *data),
                       const void *data, GError **error);
