/* What `jobexec jobs` shows of a command, or of one job within it. A summary is stored as one line
 * of fields with tabs between them, since parsing JSON would take most of the time of a listing.
 * docs/jobs.md has the format. */
#pragma once

#include "base/error.h"

#define JX_ID_LENGTH 8 /* of a command's id */

typedef enum {
    JX_STATE_QUEUED,
    JX_STATE_RUNNING,
    JX_STATE_SUCCESS,
    JX_STATE_FAILURE,
    JX_STATE_CANCELLED,
    JX_STATE_SKIPPED, /* only for a job within a command */
} JxJobState;

/* In their stored order. Times are milliseconds since 1970. */
typedef enum {
    JX_FIELD_ID, /* "ID", or "ID/JOB" */
    JX_FIELD_STATE,
    JX_FIELD_EXIT_CODE,
    JX_FIELD_SUBMITTED,
    JX_FIELD_STARTED,
    JX_FIELD_ENDED,
    JX_FIELD_DURATION, /* milliseconds; unknown after a kill */
    JX_FIELD_COMMAND,  /* such as run, lease, batch or workflow */
    JX_FIELD_MODE,     /* one of JX_MODE_* */
    JX_FIELD_OWNER,    /* see base/owner.h */
    JX_FIELD_NAME,
    JX_FIELD_REASON,  /* what it waits for, or why it ended */
    JX_FIELD_DEVICES, /* with spaces between them */
    JX_FIELD_COMMIT,
    JX_FIELD_DIRTY, /* "true" or "false": whether tracked files differed from the commit */
    JX_FIELD_IMAGE,
    JX_FIELD_COUNT,
} JxField;

#define JX_MODE_SUBMITTED "submitted"
#define JX_MODE_FOREGROUND "foreground"
#define JX_MODE_RESERVATION "reservation" /* which its keeper has taken over */

/* Each field is printable UTF-8, or NULL if it is not known. */
typedef struct {
    const char *of[JX_FIELD_COUNT];
} JxSummary;

const char *jx_state_name(JxJobState state);
JxJobState jx_summary_state(const JxSummary *summary);
bool jx_summary_has_ended(const JxSummary *summary);
gint64 jx_summary_number(const JxSummary *summary, JxField field); /* 0 if it is not known */
bool jx_summary_is(const JxSummary *summary, JxField field, const char *text);
/* The length of a running job so far, or of an ended one; negative if it is not known. */
gint64 jx_summary_duration(const JxSummary *summary);
/* Whether `text` has the form "ID" or "ID/JOB". */
bool jx_is_job_id(const char *text);
void jx_summary_append_line(GString *text, const JxSummary *summary);

/* The last summary of each id, in the order in which the ids first came. */
typedef struct {
    GPtrArray *all; /* of JxSummary */
    GHashTable *by_id;
    GPtrArray *texts; /* into which the fields point */
} JxSummaries;

JxSummaries *jx_summaries_new(void);
void jx_summaries_free(JxSummaries *summaries);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxSummaries, jx_summaries_free)
/* Takes over `text`, and passes over lines that are cut off or damaged. Gives the last summary in
 * it, or NULL. */
JxSummary *jx_summaries_parse(JxSummaries *summaries, char *text, size_t length);
/* Takes over `value`, which is printable or NULL. */
void jx_summaries_set(JxSummaries *summaries, JxSummary *summary, JxField field, char *value);
