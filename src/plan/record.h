/* What is kept of a job that has ended: a row of the reports and of the journal. */
#pragma once

#include "plan/graph.h"

/* Its texts are masked, and valid UTF-8. */
typedef struct {
    char *id, *name, *reason;
    JxResult result;
    bool allowed;  /* it failed, and had continue-on-error */
    bool restored; /* by --resume */
    int exit_code; /* negative for none */
    unsigned attempts;
    gint64 started_ms; /* since the epoch; 0 if it never started */
    gint64 duration_ms;
    char **devices;  /* or NULL */
    json_t *outputs; /* or NULL */
    char *log;       /* a file's name in the logs folder, or NULL */

    /* For people alone: these are neither in report.json nor restored. A text may be NULL. */
    char *tail, *summary;
    bool timed_out; /* see JxNode */
} JxRecord;

void jx_record_free(JxRecord *record);
/* It failed or timed out, so its last lines are worth showing. */
bool jx_record_went_wrong(const JxRecord *record);
/* Its name, or "" if that is only the end of its id again. */
const char *jx_record_own_name(const JxRecord *record);
/* A job of report.json. */
json_t *jx_record_to_json(const JxRecord *record);
/* The record of a success, from such an object; NULL for anything else. */
JxRecord *jx_record_restore(const json_t *job);

/* "2025-03-01T23:00:04.120Z" */
char *jx_format_instant(gint64 epoch_ms);
/* "habana:0,1,2". Accepts NULL. */
void jx_append_cards(GString *text, char *const *devices);

/* How many jobs have each result. */
typedef struct {
    guint of[JX_RESULT_FAILURE + 1];
    guint restored, allowed;
} JxTally;

void jx_tally_add(JxTally *tally, const JxRecord *record);
/* "3 succeeded, 1 failed" */
char *jx_tally_format(const JxTally *tally);
