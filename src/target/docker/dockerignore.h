/* The rules of a .dockerignore file. Paths are relative to the build's context. */
#pragma once

#include "base/error.h"

typedef struct JxDockerignore JxDockerignore;

/* Errors are "line N: cause". */
JxDockerignore *jx_dockerignore_parse(const char *text, GError **error);
void jx_dockerignore_free(JxDockerignore *rules);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxDockerignore, jx_dockerignore_free)

/* The last rule that matches the path, or a folder above it, decides. */
bool jx_dockerignore_excludes(const JxDockerignore *rules, const char *path);
/* Whether a "!" rule could bring back something below an excluded folder. */
bool jx_dockerignore_has_exceptions(const JxDockerignore *rules);
