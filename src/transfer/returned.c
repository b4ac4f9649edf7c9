#include "transfer/returned.h"

#include "base/files.h"

struct JxReturned {
    GMutex mutex;
    GHashTable *paths; /* a set */
};

JxReturned *jx_returned_new(void)
{
    JxReturned *returned = g_atomic_rc_box_new(JxReturned);
    g_mutex_init(&returned->mutex);
    returned->paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return returned;
}

JxReturned *jx_returned_ref(JxReturned *returned)
{
    return g_atomic_rc_box_acquire(returned);
}

static void clear(void *data)
{
    JxReturned *returned = data;
    g_mutex_clear(&returned->mutex);
    g_hash_table_unref(returned->paths);
}

void jx_returned_unref(JxReturned *returned)
{
    g_atomic_rc_box_release_full(returned, clear);
}

void jx_returned_add(JxReturned *returned, const char *folder, const char *relative)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&returned->mutex);
    g_hash_table_add(returned->paths, g_build_filename(folder, relative, NULL));
}

char **jx_returned_in(JxReturned *returned, const char *folder)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&returned->mutex);
    g_autoptr(GStrvBuilder) found = g_strv_builder_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, returned->paths);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);) {
        if (jx_path_within(path, folder))
            g_strv_builder_add(found, jx_path_below(path, folder));
    }
    return g_strv_builder_end(found);
}
