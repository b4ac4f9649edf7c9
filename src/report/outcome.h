/* What is kept of a job: a row of the reports and of the journal. */
#pragma once

#include "base/json.h"

/* From best to worst: a group has the worst result among its children. */
typedef enum {
    JX_RESULT_SKIPPED,
    JX_RESULT_SUCCESS,
    JX_RESULT_CANCELLED,
    JX_RESULT_FAILURE,
} JxResult;

/* "success", "failure", "cancelled", "skipped" */
const char *jx_result_name(JxResult result);
/* "succeeded", "failed", "was cancelled", "was skipped" */
const char *jx_result_verb(JxResult result);

typedef enum {
    JX_OUTCOME_ENDED,
    JX_OUTCOME_RUNNING,
    JX_OUTCOME_QUEUED, /* it has not got as far as its command, or waits between two attempts */
} JxOutcomeState;

/* All texts are masked, and valid UTF-8. */
typedef struct {
    char *id, *name, *reason;
    JxOutcomeState state;
    JxResult result; /* once it has ended */
    bool allowed;    /* it failed, and had continue-on-error */
    bool resumed;    /* --resume kept its earlier success */
    int exit_code;   /* negative for none */
    unsigned attempts;
    gint64 started_ms; /* since the epoch; 0 if it never started */
    gint64 duration_ms;
    char **devices;         /* or NULL */
    json_t *outputs;        /* or NULL */
    json_t *matrix;         /* a leg's values (see expr/spelling.h), or NULL */
    char *image, *image_id; /* or NULL */
    char *code;             /* see jx_worktree_code_stamp(); or NULL */
    char *log;              /* a file's name in the logs folder, or NULL */

    /* For --resume: these are in the journal, and not in report.json. See plan/resume.c. */
    char *fingerprint;
    guint64 stamp;
    json_t *notes; /* see JxTaskEnd; or NULL */

    /* For people alone: these are neither in report.json nor in the journal. A text may be NULL. */
    char *tail, *summary;
    bool timed_out; /* its own time limit cancelled it */
} JxOutcome;

void jx_outcome_free(JxOutcome *outcome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxOutcome, jx_outcome_free)
/* The job failed or timed out, so its last lines are worth showing. */
bool jx_outcome_went_wrong(const JxOutcome *outcome);
/* The job's name, or "" if the name only repeats the end of the id. */
const char *jx_outcome_own_name(const JxOutcome *outcome);
/* The name of its result; or "running" or "queued". */
const char *jx_outcome_state(const JxOutcome *outcome);
/* A matrix value or an output as it was written. Accepts NULL. */
char *jx_outcome_value_text(const json_t *value);
/* A job of report.json, but for its `matrix`, whose spellings jansson cannot write. */
json_t *jx_outcome_to_json(const JxOutcome *outcome);
/* A success as a line of the journal, and back. The `log` is not read back. */
json_t *jx_outcome_to_journal(const JxOutcome *outcome);
JxOutcome *jx_outcome_from_journal(const json_t *job);

/* "2025-03-01T23:00:04.120Z" */
char *jx_format_instant(gint64 epoch_ms);
/* "habana:0,1,2". Accepts NULL. */
void jx_append_cards(GString *text, char *const *devices);

/* How many jobs have each result. */
typedef struct {
    guint of[JX_RESULT_FAILURE + 1];
    guint resumed, allowed;
} JxResultCounts;

void jx_result_counts_add(JxResultCounts *counts, const JxOutcome *outcome);
/* "3 succeeded, 1 failed" */
char *jx_result_counts_format(const JxResultCounts *counts);
