/* A job's log. All that goes through here is masked. */
#pragma once

#include "mask/mask.h"
#include "sandbox/observer.h"

typedef struct JxLog JxLog;

/* The observer is copied, and any of its members may be NULL. */
JxLog *jx_log_new(JxMasker *masker, const JxObserver *observer, void *data);
void jx_log_free(JxLog *log);

/* A step's output, as it comes. */
void jx_log_write(JxLog *log, const char *bytes, size_t length);
/* Gives out what the masker holds back, and ends the line if one is open. */
void jx_log_flush(JxLog *log);
/* Text on a line of its own. */
void jx_log_line(JxLog *log, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* A sentence that the user should see even when the log is not shown. */
void jx_log_notice(JxLog *log, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* One more listener for jx_log_phase(). */
void jx_log_watch_phases(JxLog *log, void (*watcher)(JxPhase phase, void *data), void *data);
/* The observer's other reports. */
void jx_log_phase(JxLog *log, JxPhase phase);
void jx_log_image(JxLog *log, const char *id);
void jx_log_devices(JxLog *log, const char *const *names);
void jx_log_pull(JxLog *log, const struct JxPullProgress *progress);
