/* The table of a sweep: a row for each job, and a column for each matrix value and each output.
 * results.csv and report.html both show it. */
#pragma once

#include "report/report.h"

typedef enum {
    JX_COLUMN_VALUE,
    JX_COLUMN_OUTPUT,
    JX_COLUMN_REST, /* a JSON object of what has no column of its own */
} JxColumnKind;

typedef struct {
    JxColumnKind kind;
    const char *key; /* in the outcome's `matrix` or `outputs` */
    char *title;     /* no other column has it */
} JxColumn;

/* It points into the outcomes. */
typedef struct {
    GArray *columns;   /* of JxColumn, in the order of their kinds */
    GHashTable *of[2]; /* the keys that have a column, for values and outputs */
} JxResults;

JxResults jx_results_of(const GPtrArray *outcomes);
void jx_results_clear(JxResults *results);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxResults, jx_results_clear)
char *jx_results_cell(const JxResults *results, const JxColumn *column, const JxOutcome *outcome);

void jx_report_write_csv(FILE *file, const JxReport *report);
