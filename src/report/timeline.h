/* The timeline of report.html: a track for each card, with a bar for each job. */
#pragma once

#include "report/report.h"

/* A bar links to "#jobN", where N is the index among the report's jobs. */
void jx_report_write_timeline(FILE *file, const JxReport *report);
