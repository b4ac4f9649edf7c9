/* What `jobexec doctor` finds out about a cluster. */
#pragma once

#include <stdbool.h>

/* `remedy` is NULL if all is well. */
typedef void (*JxClusterFinding)(bool stops_jobs, const char *text, const char *remedy, void *data);

/* `context` is "" for the current one, and the namespace's `name` may be NULL. Runs the loop until
 * it is done.
 */
void jx_diagnose_cluster(const char *context, const char *name, JxClusterFinding found, void *data);
