/* JavaScript actions. They run on this machine's node, also in a job container: that mounts a copy
 * of node with its loader and libraries, which runs in any image of the same architecture. */
#pragma once

#include "workflow/steps/step.h"

/* Sets *folder to a lasting folder for the copy of this very node, which the first action fills; or
 * leaves it NULL when the machine has no node. */
bool jx_node_folder(char **folder, GError **error);
/* Leads to jx_step_end(), unless it returns false. */
bool jx_run_node_action(JxStep *step, GError **error);
