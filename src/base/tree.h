/* Reaches, walks and removes the files below a folder without following a link, so that whoever
 * else can write there (a container) cannot lead us out of it. These block. */
#pragma once

#include "base/error.h"

#include <sys/stat.h>

/* What to do about a folder that is missing. Any other value is the exact mode to make it with. */
enum {
    JX_DO_NOT_MAKE = -1,
    JX_MAKE = -2, /* with the mode that the umask leaves */
};

/* Opens the folder at `relative` ("" for `root` itself), which has no "..", with O_PATH or O_RDONLY
 * as `access`. -1 with errno set if it fails, as it does when any name on the way is a link. */
int jx_open_below(int root, const char *relative, int access, int make);

/* A name in an open folder, for the *at() calls. After a failure `folder` is -1 and errno is set.
 */
typedef struct {
    int folder;
    const char *name;
} JxFileAt;

/* Keeps the folder of the last path open, since the next path is usually in it too. All zeros is a
 * new one. */
typedef struct {
    char *root, *parent, *name;
    int folder;
} JxLocator;

void jx_locator_clear(JxLocator *locator);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JxLocator, jx_locator_clear)
/* Where `relative` is below the folder `root`; only the links in `root` itself are followed. `make`
 * is for the folders above it. The result lasts until the next call. */
JxFileAt jx_locate(JxLocator *locator, const char *root, const char *relative, int make);

/* lstat() and open(); they set errno. A named pipe does not block the latter. */
bool jx_stat_at(JxFileAt file, struct stat *status);
int jx_open_at(JxFileAt file, int flags);
/* The names in a folder, sorted. NULL, with errno set, if it cannot be read. */
GPtrArray *jx_list_folder(JxFileAt folder);

typedef struct {
    JxFileAt at;
    const char *relative; /* from the top of the walk; "" for the top itself */
    const char *path;     /* for messages */
    struct stat status;
    bool skip; /* a visitor sets it to pass over what a folder holds */
} JxWalkEntry;

typedef bool (*JxWalkVisitor)(JxWalkEntry *entry, void *data, GError **error);

/* Visits `top` and all below it in sorted order, a folder before what it holds. `path` names `top`
 * in messages. A worker's cancel ends it. */
bool jx_walk(JxFileAt top, const char *path, JxWalkVisitor visit, void *data, GError **error);

/* rm -rf that follows no symlink, crosses no mount, and opens read-only folders of ours.
 * A path that does not exist is a success. A worker's cancel ends it. */
bool jx_remove_tree(const char *path, GError **error);
/* The same for a name in an open folder; it sets errno. */
bool jx_remove_at(int folder, const char *name);
/* The same for temporary files of our own: it goes on when a worker is cancelled, and reports
 * nothing. */
void jx_discard_at(int folder, const char *name);
/* Removes the entries of one of our own folders that have not changed for 30 days. */
void jx_remove_unused(const char *folder);
