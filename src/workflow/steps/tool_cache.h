/* The tool cache outlasts its jobs, so it must stay ours whichever user a container runs as. */
#pragma once

#include "job/custody.h"
#include "workflow/steps/site.h"

/* Lets another user add tools and versions. That user keeps them for as long as the returned
 * descriptor (or -1) is open. */
int jx_tool_cache_share(const char *folder);
/* Makes what containers have added ours. `done` is never called from inside this call. */
void jx_tool_cache_reclaim(const JxJobSite *site, const char *image, JxGivenBack done, void *data);
