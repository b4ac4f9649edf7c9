/* BuildKit's reports on a build, which are protobuf messages of the type StatusResponse. */
#pragma once

#include <glib.h>

typedef struct {
    GHashTable *started; /* the set of the steps that have been named, by digest */
    GPtrArray *missing;  /* the images that could not be looked up */
} JxBuildTrace;

void jx_build_trace_init(JxBuildTrace *trace);
void jx_build_trace_clear(JxBuildTrace *trace);
/* Appends a line for each step that starts, and what the steps print. Reading ends at the first
 * field that is damaged. */
void jx_build_trace_read(JxBuildTrace *trace, const guchar *bytes, size_t length, GString *text);
