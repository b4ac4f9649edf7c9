#include "sandbox/files.h"

#include <unistd.h>

JxFiles *jx_files_new(const JxFiles *files)
{
    JxFiles *copy = g_atomic_rc_box_new(JxFiles);
    *copy = *files;
    return copy;
}

JxFiles *jx_files_on_host(void)
{
    JxPathMap *everything = jx_path_map_new();
    jx_path_map_add(everything, "/", "/");
    return jx_files_new(&(JxFiles){everything, "host", geteuid(), getegid()});
}

JxFiles *jx_files_ref(JxFiles *files)
{
    return g_atomic_rc_box_acquire(files);
}

static void files_clear(void *data)
{
    const JxFiles *files = data;
    jx_path_map_free(files->shared);
    if (files->operations.free_data)
        files->operations.free_data(files->data);
}

void jx_files_unref(JxFiles *files)
{
    if (files)
        g_atomic_rc_box_release_full(files, files_clear);
}
