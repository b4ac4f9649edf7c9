/* Private to this folder: finds a growing set of patterns in a stream, in linear time. */
#pragma once

#include "base/error.h"

typedef struct JxMatcher JxMatcher;

/* The longest end of the text so far that begins a pattern. 0 is the start of a stream. */
typedef guint32 JxMatchState;

JxMatcher *jx_matcher_new(void);
void jx_matcher_free(JxMatcher *matcher);
/* Makes every state stale: scan the bytes that it stood for again, from 0. */
void jx_matcher_add(JxMatcher *matcher, const char *pattern, size_t length);

/* The longest pattern that ends just before bytes[end]; it may have begun in an earlier scan. */
typedef void (*JxMatchFound)(size_t end, size_t length, void *data);

/* Calls `found` in the order of the ends. Gives how many bytes the new state stands for. */
size_t jx_matcher_scan(JxMatcher *matcher, JxMatchState *state, const char *bytes, size_t length,
                       JxMatchFound found, void *data);
