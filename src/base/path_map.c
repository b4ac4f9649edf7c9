#include "base/path_map.h"

#include "base/files.h"

#include <string.h>

JxPathMap *jx_path_map_new(void)
{
    return g_new0(JxPathMap, 1);
}

void jx_path_map_free(JxPathMap *map)
{
    if (!map)
        return;
    for (size_t i = 0; i < map->count; i++) {
        g_free((char *)map->mounts[i].inside);
        g_free((char *)map->mounts[i].outside);
    }
    g_free(map->mounts);
    g_free(map);
}

void jx_path_map_add(JxPathMap *map, const char *inside, const char *outside)
{
    map->mounts = g_renew(JxMapping, map->mounts, map->count + 1);
    map->mounts[map->count++] = (JxMapping){g_strdup(inside), g_strdup(outside)};
}

void jx_path_map_add_all(JxPathMap *map, const JxPathMap *more)
{
    for (size_t i = 0; more && i < more->count; i++)
        jx_path_map_add(map, more->mounts[i].inside, more->mounts[i].outside);
}

static const JxMapping *deepest(const JxPathMap *map, const char *path, bool is_outside)
{
    const JxMapping *best = NULL;
    size_t best_length = 0;
    for (size_t i = 0; map && i < map->count; i++) {
        const char *top = is_outside ? map->mounts[i].outside : map->mounts[i].inside;
        if (top && jx_path_within(path, top) && strlen(top) >= best_length) {
            best = &map->mounts[i];
            best_length = strlen(top);
        }
    }
    return best;
}

const JxMapping *jx_path_map_find(const JxPathMap *map, const char *inside)
{
    return deepest(map, inside, false);
}

/* The rest of `path` is kept as it is written, since it may be any text that starts with a path. */
static char *move(const char *path, const char *from, const char *to)
{
    const char *rest = from[1] || !path[1] ? path + strlen(from) : path;
    return g_strconcat(to[1] || !*rest ? to : "", rest, NULL);
}

char *jx_path_map_outside(const JxPathMap *map, const char *inside)
{
    const JxMapping *mount = deepest(map, inside, false);
    return mount && mount->outside ? move(inside, mount->inside, mount->outside) : NULL;
}

char *jx_path_map_inside(const JxPathMap *map, const char *outside)
{
    const JxMapping *mount = deepest(map, outside, true);
    return mount ? move(outside, mount->outside, mount->inside) : NULL;
}
