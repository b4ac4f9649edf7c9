/* The reports of a run. */
#pragma once

#include "report/outcome.h"

#include <stdio.h>

typedef struct {
    char *title;
    JxResult result;
    bool finished;
    gint64 started_ms, duration_ms;
    GPtrArray *outcomes;   /* of the jobs that have ended, in the file's order */
    GPtrArray *unfinished; /* the ids of the others */
    JxResultCounts counts;
} JxReport;

void jx_report_clear(JxReport *report);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxReport, jx_report_clear)

void jx_report_write_json(FILE *file, const JxReport *report);
void jx_report_write_junit(FILE *file, const JxReport *report);
void jx_report_write_html(FILE *file, const JxReport *report);

/* For the terminal: a row for each job, the tail of each failure, and the totals. */
void jx_report_append_table(GString *text, const JxReport *report, bool colour);
/* The line that says that a job has ended. */
void jx_report_append_end(GString *text, const JxOutcome *outcome, bool colour);

/* Writes text for XML or HTML, in an element or between double quotes. Accepts NULL. */
void jx_write_escaped(FILE *file, const char *text);
