/* Builds a profile's filter as the engine and its runtime will, only to find faults early. The
 * engine would report them after the pull, the wait for cards and the create. */
#pragma once

#include "seccomp/profile.h"

/* Whether libseccomp accepts a checked profile, for this machine and a create request. */
bool jx_profile_compile(const JxProfile *profile, const json_t *request, GError **error);
/* Whether the profile keeps that request's container from making the call at all. */
bool jx_profile_blocks(const JxProfile *profile, const json_t *request, const char *call);
/* The actions and operators that can be compiled; each list ends with NULL. */
extern const char *const jx_seccomp_actions[], *const jx_seccomp_operators[];
/* The calls that a checked rule is about. */
char **jx_rule_names(const json_t *rule);
