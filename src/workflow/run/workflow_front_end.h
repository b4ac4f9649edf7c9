/* A workflow as the plan's runner drives it. */
#pragma once

#include "plan/runner.h"

/* Its data is the JxWorkflowRun. */
extern const JxFrontEnd jx_workflow_front_end;
