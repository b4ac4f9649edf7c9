/* Removes a job's scratch folder, also when a container has left root's files in it: one that a
 * step started with `docker run -d`, or with the real client. */
#pragma once

#include "job/custody.h"
#include "workflow/steps/site.h"

/* `done` is never called from inside this call. */
void jx_leftovers_remove(JxAgent *agent, const char *folder, JxGivenBack done, void *data);
/* If we die, it sweeps the site's scope, and removes the folder if the next command could not. */
JxGuardian *jx_leftovers_guard(const JxJobSite *site, GError **error);
