#include "base/glob.h"

#include <fnmatch.h>
#include <glib.h>
#include <string.h>

/* reached[N] says that the first N parts can stand for the names so far. False if none is set. */
static bool pass_empty_stars(char *const *parts, bool *reached)
{
    bool any = reached[0];
    for (size_t i = 0; parts[i]; i++) {
        reached[i + 1] |= reached[i] && g_str_equal(parts[i], "**");
        any |= reached[i + 1];
    }
    return any;
}

JxGlobFit jx_glob_fit(char *const *parts, const char *relative)
{
    size_t count = g_strv_length((char **)parts);
    g_autofree bool *reached = g_new0(bool, count + 1);
    reached[0] = true;
    JxGlobFit fit = {.below = pass_empty_stars(parts, reached)};
    g_autofree char *names = g_strdup(relative);
    for (char *rest = *names ? names : NULL; rest && fit.below;) {
        const char *name = strsep(&rest, "/");
        fit.folder_above |= reached[count];
        reached[count] = false;
        for (size_t i = count; i-- > 0;) {
            if (reached[i] && !g_str_equal(parts[i], "**")) {
                reached[i + 1] |= fnmatch(parts[i], name, 0) == 0;
                reached[i] = false;
            }
        }
        fit.below = pass_empty_stars(parts, reached);
    }
    fit.path = reached[count];
    return fit;
}
