/* The files that one command's jobs have brought back. They go to its later jobs even if git
 * ignores them, as they would be there in a mounted workspace. Any thread may use it. */
#pragma once

#include <glib.h>

typedef struct JxReturned JxReturned;

JxReturned *jx_returned_new(void);
JxReturned *jx_returned_ref(JxReturned *returned);
void jx_returned_unref(JxReturned *returned);

/* `relative` is below the absolute `folder`. */
void jx_returned_add(JxReturned *returned, const char *folder, const char *relative);
/* The paths of those in `folder`, relative to it. */
char **jx_returned_in(JxReturned *returned, const char *folder);
