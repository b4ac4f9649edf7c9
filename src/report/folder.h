/* The --out folder: the jobs' logs, the successes from which a run is resumed, and the reports.
 * Only jx_folder_open() waits for the disk. No callback is made from inside a call.
 *
 * What earlier runs have left stays as it is until a job of this run gets to run. So a run that
 * cannot reach the engine replaces nothing. */
#pragma once

#include "report/report.h"

#define JX_REPORT_HTML "report.html"

typedef struct JxFolder JxFolder;
/* A job of this run. Lasts as long as the folder. */
typedef struct JxFolderJob JxFolderJob;

typedef enum {
    JX_FOLDER_REPLACE,  /* this run takes the place of the earlier ones */
    JX_FOLDER_SELECTED, /* the same, but only for the jobs that are selected */
    JX_FOLDER_RESUME,
    JX_FOLDER_PEEK, /* only reads: call nothing below but jx_folder_find() */
} JxFolderMode;

typedef struct {
    /* For JX_FOLDER_SELECTED: whether the job with this id is part of the run. */
    bool (*is_selected)(const char *id, void *data);
    /* What the reports are to say now; `last` once the folder is being closed. */
    JxReport (*report)(bool last, void *data);
    /* The backlog has shrunk. */
    void (*progressed)(void *data);
    void (*warning)(const char *text, void *data);
    /* A file cannot be written. */
    void (*failed)(const char *text, void *data);
} JxFolderEvents;

/* `failure` is NULL, or says what could not be written. */
typedef void (*JxFolderDone)(const char *failure, void *data);

JxFolder *jx_folder_open(const char *path, JxFolderMode mode, const JxFolderEvents *events,
                         void *data, GError **error);
void jx_folder_free(JxFolder *folder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxFolder, jx_folder_free)

/* Random, and new only with JX_FOLDER_REPLACE. */
const char *jx_folder_run_id(const JxFolder *folder);
/* Writes a file beside the reports once a job gets to run, or at once with JX_FOLDER_RESUME. */
void jx_folder_add_file(JxFolder *folder, const char *name, const char *text);

/* The earlier success with this fingerprint, for the caller to free; or NULL. */
JxOutcome *jx_folder_find(const JxFolder *folder, const char *fingerprint);
/* Visits all that jx_folder_find() can give. */
typedef void (*JxOutcomeVisitor)(const JxOutcome *outcome, void *data);
void jx_folder_each_success(const JxFolder *folder, JxOutcomeVisitor visit, void *data);
/* The run keeps such a success, under the id that `outcome` has now. Here and below, the outcome
 * outlives the folder's last callback, and the folder sets its `log`. */
void jx_folder_keep(JxFolder *folder, JxOutcome *outcome);

/* Makes a log. The job must wait for `ready`, by when its earlier success no longer counts. */
JxFolderJob *jx_folder_start(JxFolder *folder, JxOutcome *outcome, JxFolderDone ready, void *data);
void jx_folder_write(JxFolderJob *job, const char *bytes, size_t length);
/* The job gets to run, and so replaces its earlier run. */
void jx_folder_running(JxFolderJob *job);
/* Why the job's log is not whole, as far as that is known yet; or NULL. */
const char *jx_folder_write_error(const JxFolderJob *job);
/* The job has ended with no success. If it never ran, its earlier success counts again. */
void jx_folder_end(JxFolderJob *job);
/* The job has succeeded. `saved` comes when its log is whole and the journal has its outcome. */
void jx_folder_save(JxFolderJob *job, JxFolderDone saved, void *data);

/* Has the reports rewritten soon. */
void jx_folder_update_reports(JxFolder *folder);
/* The run is resumed or a job has run, and no job has failed before it could run. */
bool jx_folder_could_run_all(const JxFolder *folder);
/* All jobs have ended. Writes the reports for the last time, then calls back. With `tidy` and
 * JX_FOLDER_REPLACE, removes the logs of earlier runs. */
void jx_folder_close(JxFolder *folder, bool tidy, void (*closed)(void *data));

/* See base/writer.h. */
size_t jx_folder_backlog(const JxFolder *folder);
gint64 jx_folder_stalled_ms(const JxFolder *folder);
void jx_folder_abandon(JxFolder *folder);
