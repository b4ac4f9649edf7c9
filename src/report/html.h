/* report.html: one file with nothing to fetch. Its only script sorts the table. */
#pragma once

#include "report/report.h"

void jx_report_write_html(FILE *file, const JxReport *report);
