/* Seccomp profiles: checked, changed by a few calls, and compiled before a container is made. */
#pragma once

#include "base/json.h"

typedef struct {
    /* What followed "seccomp=" in --security-opt: a file, "unconfined" or "builtin"; or NULL. */
    const char *profile;
    const char *const *allow, *const *deny; /* names of calls, ending with NULL; or NULL */
    bool needs_supervisor;
} JxSeccompOptions;

/* Remembers finished profiles, so that the jobs of a batch read and compile each one once. */
typedef struct JxSeccompCache JxSeccompCache;
JxSeccompCache *jx_seccomp_cache_new(void);
void jx_seccomp_cache_free(JxSeccompCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxSeccompCache, jx_seccomp_cache_free)

/* Refuses a name that is no system call, and suggests the one that was meant. */
bool jx_seccomp_check_call(const char *name, GError **error);

/* Appends "seccomp=..." to HostConfig.SecurityOpt of a create request, which has none yet; does
 * nothing when `options` is empty. Call it once the request has its capabilities and Privileged.
 * The engine still decides which rules hold, so a capability that is added later counts.
 * A profile that would cripple the supervisor turns HostConfig.Init off, or is refused where the
 * job needs it. `cache` may be NULL. */
bool jx_seccomp_apply(const JxSeccompOptions *options, JxSeccompCache *cache, json_t *request,
                      GError **error);
