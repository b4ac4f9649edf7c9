/* What is done before the run, so that nothing starts that is known to be refused later. Findings
 * go to the run's problems and notes. */
#pragma once

#include "workflow/run/state.h"

/* Grows the graph as far as it can be known: finds the jobs that can never run, expands matrices,
 * and reads called workflows. */
void jx_preflight_expand(JxWorkflowRun *run);
/* Checks the jobs that may run: their labels, their syntax, and their secrets and variables. */
void jx_preflight_check(JxWorkflowRun *run);
