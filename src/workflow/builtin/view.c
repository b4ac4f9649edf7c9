#include "workflow/builtin/view.h"

#include "base/files.h"

#include <string.h>

char *jx_view_absolute(const JxView *view, const char *path)
{
    bool home = path[0] == '~' && (!path[1] || path[1] == '/');
    g_autofree char *whole = home           ? g_build_filename(view->home, path + 1, NULL)
                             : *path == '/' ? g_strconcat("///", path, NULL) /* "//" would stay */
                                            : g_strdup(path);
    return g_canonicalize_filename(whole, view->workspace);
}

static const JxViewMount *deepest_mount(const JxView *view, const char *path, bool is_outside)
{
    const JxViewMount *best = NULL;
    size_t best_length = 0;
    for (size_t i = 0; i < view->mount_count; i++) {
        const char *top = is_outside ? view->mounts[i].outside : view->mounts[i].inside;
        if (jx_path_within(path, top) && strlen(top) > best_length) {
            best = &view->mounts[i];
            best_length = strlen(top);
        }
    }
    return best;
}

const JxViewMount *jx_view_mount(const JxView *view, const char *path)
{
    return deepest_mount(view, path, false);
}

char *jx_view_inside(const JxView *view, const char *path)
{
    const JxViewMount *mount = deepest_mount(view, path, true);
    return mount ? g_strconcat(mount->inside, path + strlen(mount->outside), NULL) : g_strdup(path);
}

char *jx_view_outside(const JxView *view, const char *path)
{
    const JxViewMount *mount = jx_view_mount(view, path);
    return mount ? g_strconcat(mount->outside, path + strlen(mount->inside), NULL) : g_strdup(path);
}
