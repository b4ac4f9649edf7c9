/* --dry-run: the plan, in an order in which it could run. */
#pragma once

#include "plan/resume.h"
#include "report/display.h"

/* `resume` is NULL without --resume. */
void jx_preview(const JxRunSettings *settings, JxResume *resume, JxDisplay *display);
