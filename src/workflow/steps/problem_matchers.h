/* Problem matchers: patterns, added by ::add-matcher::, that turn lines of output into annotations.
 */
#pragma once

#include "workflow/steps/job_log.h"

#include "base/error.h"

typedef struct JxMatchers JxMatchers;

JxMatchers *jx_matchers_new(void);
void jx_matchers_free(JxMatchers *matchers);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxMatchers, jx_matchers_free)

/* `text` is a matcher file. A matcher replaces one with the same owner; after an error none is
 * added. */
bool jx_matchers_add(JxMatchers *matchers, const char *text, GError **error);
/* Removes the matchers that such a file names. */
bool jx_matchers_remove_listed(JxMatchers *matchers, const char *text, GError **error);
void jx_matchers_remove(JxMatchers *matchers, const char *owner);

/* Follows one stream of one step, and logs an annotation for each line that matches. The arguments
 * outlive it. */
typedef struct JxMatching JxMatching;

JxMatching *jx_matching_new(JxMatchers *matchers, JxJobLog *log, const char *workspace);
void jx_matching_free(JxMatching *matching);
/* Writes the text to the log, with each annotation after its line. */
void jx_matching_write(JxMatching *matching, const char *bytes, size_t length);
/* The stream has ended, and with it the last line. */
void jx_matching_finish(JxMatching *matching);
