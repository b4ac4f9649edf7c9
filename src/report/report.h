/* The reports of a run. */
#pragma once

#include "report/outcome.h"

#include <stdio.h>

typedef struct {
    char *title;
    JxResult result;
    bool finished;
    gint64 started_ms, duration_ms;
    /* Of JxOutcome, in the file's order. */
    GPtrArray *jobs;
    GPtrArray *outcomes;   /* those of `jobs` that have ended */
    GPtrArray *unfinished; /* the others, which the report owns */
    JxResultCounts counts;
} JxReport;

void jx_report_clear(JxReport *report);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxReport, jx_report_clear)

void jx_report_write_json(FILE *file, const JxReport *report);
void jx_report_write_junit(FILE *file, const JxReport *report);

/* Writes text for XML or HTML, in an element or between double quotes. Accepts NULL. */
void jx_write_escaped(FILE *file, const char *text);
