/* The places at which a container sees folders of this machine. Where mounts nest, the deepest one
 * that holds a path decides; of two at one place, the later. All paths are absolute and canonical.
 */
#pragma once

#include <glib.h>

typedef struct {
    const char *inside;
    const char *outside; /* NULL for a mount that has no path on this machine */
} JxMapping;

/* For the lookups alone, it may also point to an array of the caller's. */
typedef struct {
    JxMapping *mounts;
    size_t count;
} JxPathMap;

JxPathMap *jx_path_map_new(void);
void jx_path_map_free(JxPathMap *map);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(JxPathMap, jx_path_map_free)
/* Copies the paths. */
void jx_path_map_add(JxPathMap *map, const char *inside, const char *outside);
void jx_path_map_add_all(JxPathMap *map, const JxPathMap *more);

/* The rest accept NULL for an empty map. */

/* The mount that holds a path of the container, or NULL. It lasts until the map is changed. */
const JxMapping *jx_path_map_find(const JxPathMap *map, const char *inside);
/* The same place as the other side sees it; NULL if the other side does not see it. */
char *jx_path_map_outside(const JxPathMap *map, const char *inside);
char *jx_path_map_inside(const JxPathMap *map, const char *outside);
