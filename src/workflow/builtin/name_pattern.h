/* The patterns by which download-artifact and upload-artifact/merge choose artifacts: those of
 * minimatch, for names without a slash. Beyond base/glob.h they have a leading `!`, `{a,b}`,
 * `{1..9}`, and the groups `@(a|b)`, `?(...)`, `*(...)`, `+(...)` and `!(...)`. No wildcard stands
 * for a name's leading dot. */
#pragma once

#include "base/error.h"

typedef struct JxNamePattern JxNamePattern;

/* Fails only for a pattern that is past a limit. */
JxNamePattern *jx_name_pattern_new(const char *text, GError **error);
void jx_name_pattern_free(JxNamePattern *pattern);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxNamePattern, jx_name_pattern_free)

bool jx_name_pattern_matches(const JxNamePattern *pattern, const char *name);
