/* Checks that a profile has only keys, types and words that an engine understands. The engine
 * itself reads a profile only when the container starts, and ignores what it does not know. */
#pragma once

#include "seccomp/profile.h"

bool jx_profile_check(const JxProfile *profile, GError **error);
