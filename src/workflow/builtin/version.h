/* Which release of an action the REF of `uses: OWNER/REPO@REF` stands for. */
#pragma once

/* Versions compare as numbers. */
#define JX_VERSION_OF(major, minor, patch) (((major)*1000 + (minor)) * 1000 + (patch))
#define JX_NEWEST_VERSION JX_VERSION_OF(999, 999, 999)

/* "v4" is the newest 4.x.y, and a release's commit is that release. Any other commit, and any
 * branch, is JX_NEWEST_VERSION. */
int jx_action_version(const char *repository, const char *ref);
