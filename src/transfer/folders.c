#include "transfer/folders.h"

#include <string.h>

static void free_folder(void *data)
{
    g_autofree JxSentFolder *folder = data;
    g_free(folder->name);
    g_free(folder->path);
}

GPtrArray *jx_folders_new(void)
{
    return g_ptr_array_new_with_free_func(free_folder);
}

void jx_folders_add(GPtrArray *folders, const char *name, const char *path, unsigned flags)
{
    JxSentFolder folder = {g_strdup(name), g_strdup(path), flags};
    g_ptr_array_add(folders, g_memdup2(&folder, sizeof folder));
}

const JxSentFolder *jx_folders_find(const GPtrArray *folders, const char *path, const char **rest)
{
    const JxSentFolder *deepest = NULL;
    size_t longest = 0;
    for (guint i = 0; i < folders->len; i++) {
        const JxSentFolder *folder = folders->pdata[i];
        size_t length = strlen(folder->name);
        if (length >= longest && !strncmp(path, folder->name, length) &&
            (!path[length] || path[length] == '/')) {
            deepest = folder;
            longest = length;
        }
    }
    *rest = path + longest + (path[longest] == '/');
    return deepest;
}
