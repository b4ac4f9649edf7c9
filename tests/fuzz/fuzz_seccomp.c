/* A user's seccomp profile: read, checked, written again and compiled. */
#include "seccomp/check.h"
#include "seccomp/compile.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    g_autofree char *text = g_utf8_make_valid(size ? (const char *)bytes : "", (gssize)size);
    g_autoptr(GError) error = NULL;
    g_autoptr(JxProfile) profile = jx_profile_parse("fuzz", text, &error);
    if (!profile || !jx_profile_check(profile, &error))
        return 0;
    g_autofree char *dumped = jx_profile_dump(profile);
    g_autoptr(JxProfile) again = jx_profile_parse("fuzz", dumped, NULL);
    g_assert(again && json_equal(again->root, profile->root));
    jx_profile_compile(profile, NULL, &error);
    return 0;
}
