/* What a run tells its command's record, and so `jobexec jobs`. Texts are masked here. */
#pragma once

#include "plan/front_end.h"
#include "record/command_record.h"
#include "report/report.h"

/* Lists all that is under `group` as queued. */
void jx_recording_add_graph(const JxRunSettings *settings, const JxNode *group);
void jx_recording_add_queued_node(const JxRunSettings *settings, const JxNode *node,
                                  const char *awaited);
/* Does nothing for the root. `exit_code` is negative for none, and `reason` may be NULL. */
void jx_recording_add_ended_node(const JxRunSettings *settings, const JxNode *node, JxResult result,
                                 int exit_code, const char *reason);
void jx_recording_add_result(const JxRunSettings *settings, const JxReport *report, int exit_code);
