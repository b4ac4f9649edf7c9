/* The reports that go to the terminal. */
#pragma once

#include "report/report.h"

/* A row for each job, the last lines of each failure, and the totals. */
void jx_report_append_table(GString *text, const JxReport *report, bool colour);
/* The line that says that a job has ended. */
void jx_report_append_end(GString *text, const JxOutcome *outcome, bool colour);
