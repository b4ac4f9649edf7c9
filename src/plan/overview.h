/* All jobs of a run at one moment: as a report, and as the live view. */
#pragma once

#include "plan/task.h"
#include "report/report.h"

/* Fills in all but the result and `finished`. */
JxReport jx_overview_report(const JxRunSettings *settings, const JxRunProgress *progress);
char *jx_overview_draw(const JxRunSettings *settings, const JxRunProgress *progress,
                       JxWindow window, bool colour);
