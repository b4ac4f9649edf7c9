/* A job's log. All that goes through here is masked. */
#pragma once

#include "mask/mask.h"
#include "sandbox/observer.h"

typedef struct JxJobLog JxJobLog;

/* `observer` gets `output` and `notice`, and outlives the log. */
JxJobLog *jx_job_log_new(JxMasker *masker, const JxObserver *observer, void *data);
void jx_job_log_free(JxJobLog *log);

/* A step's output, as it comes. */
void jx_job_log_write(JxJobLog *log, const char *bytes, size_t length);
/* Gives out what the masker holds back, and ends the line if one is open. */
void jx_job_log_flush(JxJobLog *log);
/* Text on a line of its own. */
void jx_job_log_line(JxJobLog *log, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* A sentence that the user should see even when the log is not shown. */
void jx_job_log_notice(JxJobLog *log, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* An error, a warning or a notice about a place in a file. All but the first two may be NULL. */
typedef struct {
    const char *severity, *message;
    const char *file, *line, *column, *title;
} JxAnnotation;

/* "Warning: FILE:LINE:COLUMN: TITLE: message", with the parts that it has. */
void jx_job_log_annotate(JxJobLog *log, const JxAnnotation *annotation);
